"""Bring HDR and wide-gamut pixels to sRGB. Stills and video both name their colours by the
numbers of ITU-T H.273, and both come through here."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stylelab.media.hdr import WHITE_NITS, hlg_nits, pq_nits

BT709, UNTAGGED, BT2020, CINEMA_P3, DISPLAY_P3 = 1, 2, 9, 11, 12  # Primaries.
LINEAR, PQ, HLG = 8, 16, 18  # Transfer curves. Screens show all the usual others as sRGB's.
HDR = {PQ: pq_nits, HLG: hlg_nits}

D65 = (0.3127, 0.3290)  # The chromaticity of white.
P3 = ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060))
# The chromaticities of red, green and blue. Standard definition's are close enough to BT.709's.
PRIMARIES = {
    BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),
    BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    CINEMA_P3: P3,
    DISPLAY_P3: P3,
}


class ColourTags(NamedTuple):
    primaries: int = UNTAGGED
    transfer: int = UNTAGGED

    @property
    def gamut(self) -> int:
        """The primaries to go by."""
        if self.primaries in PRIMARIES:
            return self.primaries
        return BT2020 if self.transfer in HDR else BT709

    @property
    def is_srgb(self) -> bool:
        return self.gamut == BT709 and self.transfer not in (LINEAR, *HDR)


def to_xyz(gamut: int) -> np.ndarray:
    """The matrix whose columns are the primaries, each so bright that together they make white."""
    x, y = np.transpose([*PRIMARIES[gamut], D65])
    xyz = np.stack([x, y, 1 - x - y]) / y
    primaries, white = xyz[:, :3], xyz[:, 3]
    return primaries * np.linalg.solve(primaries, white)


def light_of(signal: Tensor, transfer: int) -> Tensor:
    """Linear light, in which white is 1."""
    if transfer in HDR:
        return HDR[transfer](signal) / WHITE_NITS
    if transfer == LINEAR:
        return signal
    return torch.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def srgb_signal(light: Tensor) -> Tensor:
    return torch.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def to_srgb(image: Tensor, tags: ColourTags) -> Tensor:
    """A fourth channel passes through."""
    if tags.is_srgb:
        return image
    matrix = image.new_tensor(np.linalg.solve(to_xyz(BT709), to_xyz(tags.gamut)))
    light = torch.einsum("dc,chw->dhw", matrix, light_of(image[:3], tags.transfer))
    if tags.transfer in HDR:
        light = light / light.amax(0).clamp_min(1)  # Highlights keep their hue.
    return torch.cat([srgb_signal(light.clamp(0, 1)), image[3:]])
