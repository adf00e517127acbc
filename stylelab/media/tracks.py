"""Open a video file, and choose the picture and the sound that a player would."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.stream import Disposition

MAX_PIXELS = 8192 * 8192
# Playlists are left out: they name other files and addresses for the decoder to open.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,dv,yuv4mpegpipe"
STILL_CODECS = ("mjpeg", "png")  # Beside other video, such a track is usually a thumbnail.


def cut_short(path: Path) -> ValueError:
    return ValueError(f"{path}: the video is damaged or cut short; copy or export it again")


@contextmanager
def opened(path: Path, containers: str = CONTAINERS) -> Iterator[Any]:
    limits = {"format_whitelist": containers, "protocol_whitelist": "none"}
    limits["max_pixels"] = str(MAX_PIXELS)
    try:
        with (
            path.open("rb") as file,
            av.open(file, options=limits, metadata_errors="ignore") as box,
        ):
            yield box
    except av.FFmpegError as error:
        raise ValueError(
            f"{path}: not a video or image, or damaged or cut short ({error.strerror}); "
            "copy or export it again"
        ) from error


def is_default(stream: Any) -> bool:
    return bool(stream.disposition & Disposition.default)


def picture_rank(stream: Any) -> tuple[int, ...]:
    """What makes a track the main picture, the weightiest first."""
    moves = stream.frames != 1
    is_video = stream.name not in STILL_CODECS
    return moves, is_default(stream), is_video, stream.width * stream.height


def picture_stream(box: Any, path: Path) -> Any:
    readable = [stream for stream in box.streams.video if stream.codec_context]
    films = [stream for stream in readable if not stream.disposition & Disposition.attached_pic]
    if not films:
        raise ValueError(f"{path}: has no video in it; choose a file with pictures")
    stream = max(films, key=picture_rank)
    if stream.width * stream.height > MAX_PIXELS:
        raise ValueError(f"{path}: frames are over 8192 x 8192 pixels; export it smaller")
    return stream


def sound_stream(box: Any, picture: Any) -> Any | None:
    """The default track, or else the first after the picture: a broadcast lists each of its
    programmes' tracks together."""

    def rank(stream: Any) -> tuple[bool, bool]:
        return is_default(stream), stream.index > picture.index

    readable = [stream for stream in box.streams.audio if stream.codec_context]
    return max(readable, key=rank, default=None)
