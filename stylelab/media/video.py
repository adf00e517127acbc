"""Decode video files to upright sRGB frames."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import av
import numpy as np
import torch
from av.video.reformatter import Colorspace, ColorTrc, Interpolation
from torch import Tensor

from stylelab.media.hdr import hlg_nits, nits_to_srgb, pq_nits
from stylelab.media.pixels import to_tensor
from stylelab.media.probe import Video, cut_short, opened, picture_stream
from stylelab.ops.resize import Shape

HDR = {ColorTrc.SMPTE2084: pq_nits, ColorTrc.ARIB_STD_B67: hlg_nits}
UNTAGGED = 2  # FFmpeg's number for an unstated colour space.
HD = 720  # Players take untagged video of this many rows or more as BT.709.
FULL_SCALE = 255 * 256  # Where FFmpeg's scaler puts white in 16-bit RGB.
SCALER = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def to_srgb(frame: av.VideoFrame, shape: Shape) -> Tensor:
    def as_array(layout: str) -> np.ndarray:
        height, width = shape
        return frame.to_ndarray(format=layout, height=height, width=width, interpolation=SCALER)

    if frame.colorspace == UNTAGGED and frame.height >= HD:
        frame.colorspace = Colorspace.ITU709
    if to_nits := HDR.get(ColorTrc(frame.color_trc)):
        signal = torch.from_numpy(as_array("rgb48le") / np.float32(FULL_SCALE))
        return nits_to_srgb(to_nits(signal.permute(2, 0, 1)))
    transparent = any(component.is_alpha for component in frame.format.components)
    return to_tensor(as_array("rgba" if transparent else "rgb24"))


def decoder_for(stream: Any) -> Any:
    if "alpha_mode" in map(str.lower, stream.metadata):  # FFmpeg's own decoders drop it.
        return av.CodecContext.create("libvpx-vp9" if stream.name == "vp9" else "libvpx", "r")
    return stream


def decode(video: Video, shape: Shape) -> Iterator[Tensor]:
    turn, count = video.orientation, 0
    with opened(video.path) as box:
        stream = picture_stream(box, video.path)
        decoder = decoder_for(stream)
        for frame in chain.from_iterable(map(decoder.decode, box.demux(stream))):
            if frame.is_corrupt:
                raise cut_short(video.path)
            image = to_srgb(frame, shape[::-1]).mT if turn.swapped else to_srgb(frame, shape)
            count += 1
            yield image.flip(turn.flips).contiguous()
    if count < len(video.times) - 1:
        raise cut_short(video.path)
