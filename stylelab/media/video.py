"""Decode video files to upright sRGB frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from av.video.reformatter import Colorspace, ColorTrc, Interpolation
from torch import Tensor

from stylelab.media.hdr import hlg_nits, nits_to_srgb, pq_nits
from stylelab.media.pixels import to_tensor
from stylelab.ops.resize import Shape

MAX_PIXELS = 8192 * 8192
MAX_FRAMES = 2_000_000
# Playlists are left out: they name other files and addresses for the decoder to open.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,dv,yuv4mpegpipe"
HDR = {ColorTrc.SMPTE2084: pq_nits, ColorTrc.ARIB_STD_B67: hlg_nits}
UNTAGGED = 2
FULL_SCALE = 255 * 256  # Where FFmpeg's scaler puts white in 16-bit RGB.
NEARLY_SQUARE = 0.08
SCALER = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    limits = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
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


def picture_stream(box: Any, path: Path) -> Any:
    for stream in box.streams.video:
        if stream.codec_context and not stream.disposition & av.stream.Disposition.attached_pic:
            if stream.width * stream.height > MAX_PIXELS:
                raise ValueError(f"{path}: frames are over 8192 x 8192 pixels; export it smaller")
            return stream
    raise ValueError(f"{path}: has no video in it; choose a file with pictures")


def cut_short(path: Path) -> ValueError:
    return ValueError(f"{path}: the video is damaged or cut short; copy or export it again")


def orientation(frame: av.VideoFrame) -> tuple[bool, list[int]]:
    """Whether the display matrix swaps the axes, and which axes it then flips."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    swapped = abs(b) > abs(a)
    signs = (b, c) if swapped else (d, a)
    return swapped, [axis for axis, sign in zip((-2, -1), signs, strict=True) if sign < 0]


def geometry(path: Path) -> tuple[Shape, Fraction]:
    """The upright shape, and the width of a pixel in it."""
    with opened(path) as box:
        stream = picture_stream(box, path)
        if (first := next(box.decode(stream), None)) is None:
            raise cut_short(path)
        shape, pixel = (first.height, first.width), stream.sample_aspect_ratio or Fraction(1)
    # Resampling by a few per cent only blurs, so such pixels stay, and the output gets their tag.
    if abs(pixel - 1) > NEARLY_SQUARE:
        shape, pixel = (first.height, round(first.width * pixel)), Fraction(1)
    return (shape[::-1], 1 / pixel) if orientation(first)[0] else (shape, pixel)


def timing(path: Path) -> tuple[list[float], bool]:
    """Frame times (then the end) and whether there is sound, from the packets alone."""
    with opened(path) as box:
        stream = picture_stream(box, path)
        spans, packets, reached = [], 0, 0.0
        for packet in box.demux():
            if (
                not packet.size
                or (stamp := packet.dts if packet.pts is None else packet.pts) is None
            ):
                continue
            begin, length = (float(n * packet.time_base) for n in (stamp, packet.duration or 0))
            reached = max(reached, begin + length)
            if packet.stream is stream:
                packets += 1
                if packet.is_corrupt:
                    raise cut_short(path)
                if packets > MAX_FRAMES:
                    raise ValueError(f"{path}: over {MAX_FRAMES:,} frames; split it")
                if not packet.is_discard:  # Trimming a clip on a phone leaves hidden frames.
                    spans.append((begin, length or 1 / float(stream.guessed_rate or 24)))
        # MP4 lists its frames; other containers only promise a duration.
        promised = 0 if "mp4" in box.format.name else (box.duration or 0) / av.time_base - 0.05
        if (
            not spans
            or packets < len(stream.index_entries)
            or max(reached, sum(max(spans))) < promised
        ):
            raise cut_short(path)
        audible = any(audio.codec_context for audio in box.streams.audio)
    spans.sort()
    return [begin for begin, _ in spans] + [sum(spans[-1])], audible


def to_srgb(frame: av.VideoFrame, shape: Shape) -> Tensor:
    if frame.colorspace == UNTAGGED and frame.height >= 720:  # Players take untagged HD as BT.709.
        frame.colorspace = Colorspace.ITU709
    to_nits = HDR.get(ColorTrc(frame.color_trc))
    alpha = any(component.is_alpha for component in frame.format.components)
    layout = "rgb48le" if to_nits else "rgba" if alpha else "rgb24"
    array = frame.to_ndarray(format=layout, height=shape[0], width=shape[1], interpolation=SCALER)
    if to_nits:
        return nits_to_srgb(
            to_nits(torch.from_numpy(array / np.float32(FULL_SCALE)).permute(2, 0, 1))
        )
    return to_tensor(array)


def decode(path: Path, shape: Shape, expected: int) -> Iterator[Tensor]:
    with opened(path) as box:
        stream, count, turn = picture_stream(box, path), 0, None
        decoder = stream
        if "alpha_mode" in map(str.lower, stream.metadata):  # FFmpeg's own decoders drop it.
            decoder = av.CodecContext.create(
                "libvpx-vp9" if stream.name == "vp9" else "libvpx", "r"
            )
        for frame in chain.from_iterable(map(decoder.decode, box.demux(stream))):
            if frame.is_corrupt:
                raise cut_short(path)
            swapped, flips = turn = turn or orientation(frame)
            image = to_srgb(frame, shape[::-1] if swapped else shape)
            count += 1
            yield (image.mT if swapped else image).flip(flips).contiguous()
    if count < expected:
        raise cut_short(path)
