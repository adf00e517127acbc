"""The light that a high-dynamic-range signal stands for (ITU-R BT.2100)."""

import torch
from torch import Tensor

WHITE_NITS = 203  # BT.2408's reference white.
BT2020_LUMA = (0.2627, 0.6780, 0.0593)


def pq_nits(signal: Tensor) -> Tensor:
    power = signal ** (1 / 78.84375)
    ratio = (power - 0.8359375).clamp_min(0) / (18.8515625 - 18.6875 * power)
    return 10_000 * ratio ** (1 / 0.1593017578125)


def hlg_nits(signal: Tensor) -> Tensor:
    upper = (((signal - 0.55991073) / 0.17883277).exp() + 0.28466892) / 12
    scene = torch.where(signal <= 0.5, signal**2 / 3, upper)
    luminance = torch.einsum("c,chw->hw", scene.new_tensor(BT2020_LUMA), scene)
    return 1000 * luminance**0.2 * scene  # The system gamma of a 1,000-nit display is 1.2.
