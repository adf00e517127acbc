"""Find the colours of skin, where a stroke that would pass in a sky reads as a scar.

Skin of every tone has nearly one hue. So have brick and wood, which only lose some boldness by it.
"""

import torch
from torch import Tensor

from stylelab.ops.lab import to_lab
from stylelab.ops.resize import blur, resize, shape_of, within

SIDE = 96  # Of the square at which colours are looked at.
HUE, HUE_WIDTH = 48, 20  # Degrees, in CIELAB.
CHROMA, LOG_CHROMA_WIDTH = 22, 0.75
SPREAD, GAIN = 5, 1.6  # The blur, in pixels of that square, and the factor that take in the eyes.


def skin_map(images: Tensor) -> Tensor:
    """(N, 1, H, W): 1 on skin, falling softly to 0 with the distance from its colours."""
    shape = shape_of(images)
    _, a, b = to_lab(resize(images, within(shape, SIDE), "bilinear")).split(1, dim=1)
    off_hue = (torch.atan2(b, a).rad2deg() - HUE) / HUE_WIDTH
    off_chroma = (torch.hypot(a, b) / CHROMA).log() / LOG_CHROMA_WIDTH
    likeness = (-(off_hue**4) - off_chroma**4).exp()
    return resize(GAIN * blur(likeness, SPREAD), shape, "bilinear").clamp(0, 1)
