"""CIELAB, in which the distance between two colours is about how different they look."""

import torch
from torch import Tensor

# From linear sRGB to X, Y and Z, each as a share of white's.
TO_XYZ = ((0.4340, 0.3762, 0.1898), (0.2127, 0.7151, 0.0722), (0.0178, 0.1095, 0.8727))


def to_lab(images: Tensor) -> Tensor:
    """From sRGB in [0, 1]. L runs from 0 to 100, a from green to red, and b from blue to yellow."""
    linear = torch.where(images > 0.04045, ((images + 0.055) / 1.055) ** 2.4, images / 12.92)
    xyz = torch.einsum("ij,...jhw->...ihw", images.new_tensor(TO_XYZ), linear)
    x, y, z = torch.where(xyz > 0.008856, xyz ** (1 / 3), 7.787 * xyz + 16 / 116).unbind(-3)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], dim=-3)
