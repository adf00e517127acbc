"""Bring high-dynamic-range video to sRGB (ITU-R BT.2100, with BT.2408's reference white)."""

import torch
from torch import Tensor

WHITE_NITS = 203
BT2020_LUMA = (0.2627, 0.6780, 0.0593)
BT2020_TO_709 = (
    (1.6605, -0.5876, -0.0728),
    (-0.1246, 1.1329, -0.0083),
    (-0.0182, -0.1006, 1.1187),
)


def pq_nits(signal: Tensor) -> Tensor:
    power = signal ** (1 / 78.84375)
    ratio = (power - 0.8359375).clamp_min(0) / (18.8515625 - 18.6875 * power)
    return 10_000 * ratio ** (1 / 0.1593017578125)


def hlg_nits(signal: Tensor) -> Tensor:
    upper = (((signal - 0.55991073) / 0.17883277).exp() + 0.28466892) / 12
    scene = torch.where(signal <= 0.5, signal**2 / 3, upper)
    luminance = torch.einsum("c,chw->hw", scene.new_tensor(BT2020_LUMA), scene)
    return 1000 * luminance**0.2 * scene  # The system gamma of a 1,000-nit display is 1.2.


def nits_to_srgb(nits: Tensor) -> Tensor:
    linear = torch.einsum("dc,chw->dhw", nits.new_tensor(BT2020_TO_709), nits / WHITE_NITS)
    linear = linear.clamp_min(0) / linear.amax(0).clamp_min(1)  # Highlights keep their hue.
    return torch.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
