"""Write frames as a video that plays anywhere, with the source's timing and sound."""

import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from torch import Tensor

from stylelab.media import video
from stylelab.media.clips import Clip
from stylelab.media.files import FOLDER, PathLike, check_output, kind_of, writing
from stylelab.media.gamut import BT709
from stylelab.media.gif import write_gif
from stylelab.media.pixels import on_white, to_pil
from stylelab.media.sound import SAMPLE_RATE, sound_frames
from stylelab.ops.resize import Shape, shape_of

KINDS = (".mp4", ".webm", ".gif", FOLDER)
CODECS = {
    ".mp4": ("libx264", {"crf": "17", "preset": "fast"}, "aac"),
    ".webm": ("libvpx-vp9", {"crf": "24", "b": "0", "cpu-used": "4"}, "libopus"),
}
CLOCK = Fraction(1, 90_000)  # Seconds a tick; every usual frame rate is a whole number of them.
GIF_MOST = 2**16 - 1  # Pixels in a side, and hundredths of a second in a delay.
# Seconds for which a format can show one frame. A GIF's may take on a dropped frame's hundredths.
LONGEST_FRAME = {".gif": GIF_MOST // 100, ".mp4": int(2**31 * CLOCK)}


def add_picture_stream(box: Any, kind: str, clip: Clip, shape: Shape, alpha: bool) -> Any:
    codec, options, _ = CODECS[kind]
    rate = Fraction(len(clip) / clip.times[-1]).limit_denominator(1001)
    stream = box.add_stream(codec, rate, options | {"bf": "0"}, time_base=CLOCK)
    height, width = shape
    stream.height, stream.width = height + height % 2, width + width % 2  # For 4:2:0 chroma.
    stream.pix_fmt = "yuva420p" if alpha and kind == ".webm" else "yuv420p"
    tags = stream.codec_context
    tags.colorspace = tags.color_primaries = tags.color_trc = BT709  # One number for all three.
    tags.color_range = ColorRange.MPEG
    tags.sample_aspect_ratio = clip.pixel_aspect
    return stream


def video_frame(image: Tensor, stream: Any, tick: int) -> av.VideoFrame:
    array = np.asarray(to_pil(image if stream.pix_fmt == "yuva420p" else on_white(image)))
    height, width, channels = array.shape
    array = np.pad(array, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
    frame = av.VideoFrame.from_ndarray(array, "rgba" if channels == 4 else "rgb24").reformat(
        format=stream.pix_fmt,
        dst_colorspace=Colorspace.ITU709,
        dst_color_range=ColorRange.MPEG,
        interpolation=video.SCALER,
    )
    frame.pts, frame.time_base = tick, CLOCK
    return frame


def ticks_of(times: Sequence[float]) -> list[int]:
    """A muxer refuses two frames at one tick."""
    ticks = (round(time / CLOCK) for time in times)
    return list(accumulate(ticks, lambda earlier, tick: max(tick, earlier + 1)))


def write_film(path: Path, frames: Iterator[Tensor], clip: Clip) -> None:
    kind, first = path.suffix.lower(), next(frames)
    ticks = ticks_of(clip.times)
    lengths = {tick: following - tick for tick, following in pairwise(ticks)}
    muxing = {"movflags": "+faststart"} if kind == ".mp4" else {}
    # FFmpeg opens the file itself: through a Python file, PyAV prints each write that fails.
    with av.open(f"file:{path}", "w", container_options=muxing) as box:
        stream = add_picture_stream(box, kind, clip, shape_of(first), alpha=len(first) == 4)
        _, _, sound_codec = CODECS[kind]
        audio: Any = clip.sound and box.add_stream(sound_codec, SAMPLE_RATE, {"b": "192k"})
        sound, heard = sound_frames(clip), 0.0

        def mux(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = lengths[packet.pts]  # Or the last frame would lose its length.
                box.mux(packet)

        for image, tick, end in zip(chain([first], frames), ticks, clip.times[1:], strict=False):
            mux(video_frame(image, stream, tick))
            while heard < end and (chunk := next(sound, None)) is not None:
                heard += chunk.samples / SAMPLE_RATE
                box.mux(audio.encode(chunk))
        mux(None)
        if audio:
            box.mux(audio.encode(None))


def write_folder(path: Path, frames: Iterator[Tensor], clip: Clip) -> None:
    path.mkdir()
    for number, image in enumerate(frames, 1):
        to_pil(image).save(path / f"frame_{number:06d}.png", compress_level=3)


def takes_size(kind: str, clip: Clip) -> bool:
    if kind not in CODECS:
        return kind == FOLDER or max(clip.shape) <= GIF_MOST
    with av.open(io.BytesIO(), "w", format=kind.lstrip(".")) as box:
        try:
            add_picture_stream(box, kind, clip, clip.shape, alpha=False).codec_context.open()
        except av.FFmpegError:
            return False
    return True


def check_pictures(clip: Clip, output: PathLike) -> None:
    kind = kind_of(output)
    if not takes_size(kind, clip):
        height, width = clip.shape
        raise ValueError(
            f"{output}: this format cannot hold frames of {width} x {height}; "
            "make them smaller, or write a folder"
        )
    longest = np.diff(clip.times).max()
    if longest > LONGEST_FRAME.get(kind, longest):
        raise ValueError(
            f"{output}: this format cannot show one frame for {longest:.0f} seconds; use .webm"
        )


def check_encodable(clip: Clip, output: PathLike) -> None:
    """Raise now whatever the encoder or the sound would raise once the frames are painted."""
    check_pictures(clip, output)
    if kind_of(output) in CODECS:
        deque(sound_frames(clip), maxlen=0)


def save_video(
    frames: Iterable[Tensor],
    clip: Clip,
    output: PathLike,
    force: bool = False,
    workspace: Path | None = None,
) -> Path:
    """Write `frames` with the timing and sound of `clip`; the output's ending picks the format."""
    path = check_output(output, KINDS, force)
    check_pictures(clip, output)
    write = {FOLDER: write_folder, ".gif": write_gif}.get(kind_of(output), write_film)
    with writing(path, force, workspace) as draft:
        write(draft, iter(frames), clip)
    return path
