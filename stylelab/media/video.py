"""Decode video files to upright sRGB frames."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np
import torch
from av.video.reformatter import Colorspace, Interpolation
from torch import Tensor
from torch.nn.functional import pad

from stylelab.media.filters import deinterlaced
from stylelab.media.gamut import UNTAGGED, ColourTags, to_srgb
from stylelab.media.packets import decoded
from stylelab.media.pixels import to_tensor
from stylelab.media.probe import UNSUPPORTED_MATRICES, Video
from stylelab.media.tracks import cut_short, opened, picture_stream
from stylelab.media.upright import Orientation, geometry, orientation_of
from stylelab.ops.resize import Shape

RESERVED = 3  # A number that names no colour matrix, though some encoders write it.
HD = 720  # Players take untagged video of this many rows or more as BT.709.
FULL_SCALE = 255 * 256  # Where FFmpeg's scaler puts white in 16-bit RGB.
SCALER = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
SAME_ASPECT = 0.03  # Frames whose aspect ratios differ by less, as 1080 and 1088 rows, get no bars.


def pixels_of(frame: av.VideoFrame, shape: Shape) -> Tensor:
    def as_array(layout: str) -> np.ndarray:
        height, width = shape
        return frame.to_ndarray(format=layout, height=height, width=width, interpolation=SCALER)

    if frame.colorspace in (UNTAGGED, RESERVED, *UNSUPPORTED_MATRICES):
        frame.colorspace = Colorspace.ITU709 if frame.height >= HD else UNTAGGED
    transparent = any(component.is_alpha for component in frame.format.components)
    tags = ColourTags(frame.color_primaries, frame.color_trc)
    if tags.is_srgb:
        return to_tensor(as_array("rgba" if transparent else "rgb24"))
    levels = as_array("rgba64le" if transparent else "rgb48le")
    signal = torch.from_numpy(levels / np.float32(FULL_SCALE)).clamp_max(1)
    return to_srgb(signal.permute(2, 0, 1), tags)


def turned(frame: av.VideoFrame, turn: Orientation, shape: Shape) -> Tensor:
    image = pixels_of(frame, shape[::-1]).mT if turn.swapped else pixels_of(frame, shape)
    return image.flip(turn.flips).contiguous()


def aspect_of(shape: Shape, pixel: Fraction) -> float:
    height, width = shape
    return float(pixel) * width / height


def fitted(shape: Shape, widening: float) -> Shape:
    """The part of `shape` that a frame fills if its aspect ratio is `widening` times as great."""
    height, width = shape
    if abs(widening - 1) < SAME_ASPECT:
        return shape
    if widening > 1:
        return max(1, round(height / widening)), width
    return height, max(1, round(width * widening))


def between_bars(image: Tensor, shape: Shape) -> Tensor:
    rows, columns = shape[0] - image.shape[1], shape[1] - image.shape[2]
    if not rows and not columns:
        return image
    left, top = columns // 2, rows // 2
    return pad(image, (left, columns - left, top, rows - top))


def one_for_each_time(video: Video, stream: Any) -> Iterator[av.VideoFrame]:
    """Where the decoder loses a frame, the one before stays on show. So it does for the torn
    frame with which a broadcast may end."""
    frames = decoded(stream, video.skipped, video.path)
    tick = float(stream.time_base)
    shown = next(frames, None)
    if shown is None:
        raise cut_short(video.path)
    yield shown
    waiting = None
    for time in video.times[1:-1]:
        waiting = waiting or next(frames, None)
        if waiting:
            early = video.dated and (waiting.pts or 0) * tick > time
            torn = waiting.is_corrupt and time == video.times[-2]
            if not early and not torn:
                shown, waiting = waiting, None
        yield shown


def as_meant(video: Video, stream: Any) -> Iterator[tuple[av.VideoFrame, Orientation, Fraction]]:
    """Each frame with its orientation and the width of its pixels, which both can change."""
    turn, rotation = video.orientation, None
    pixel, stated = stream.sample_aspect_ratio, None
    for frame in deinterlaced(one_for_each_time(video, stream)):
        if frame.rotation != rotation:
            turn = orientation_of(frame, turn)
            rotation = frame.rotation
        if frame.key_frame or stated is None:  # Between those, the decoder may be ahead of us.
            now = stream.codec_context.sample_aspect_ratio or Fraction(1)
            if stated not in (None, now):  # Until it changes, the container has the last word.
                pixel = now
            stated = now
        yield frame, turn, pixel or Fraction(1)


def decode(video: Video, shape: Shape) -> Iterator[Tensor]:
    """A frame of another shape than the first is fitted between black bars."""
    first_aspect = aspect_of(video.shape, video.pixel_aspect)
    with opened(video.path) as box:
        for frame, turn, pixel in as_meant(video, picture_stream(box, video.path)):
            aspect = aspect_of(*geometry(frame, pixel, turn.swapped))
            image = turned(frame, turn, fitted(shape, aspect / first_aspect))
            yield between_bars(image, shape)
