"""Images as tensors: (3, H, W) floats in [0, 1], with a fourth channel if partly transparent."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor


def to_levels(image: Tensor) -> Tensor:
    """Bytes, from 0 to 255."""
    return (image.detach().clamp(0, 1) * 255).round_().byte()


def from_levels(levels: Tensor) -> Tensor:
    return levels.to(torch.float32, copy=True).div_(255)


def to_tensor(image: Image.Image | np.ndarray) -> Tensor:
    channels_last = torch.from_numpy(np.array(image))
    return from_levels(channels_last.permute(2, 0, 1).contiguous())


def to_pil(image: Tensor) -> Image.Image:
    return Image.fromarray(to_levels(image).permute(1, 2, 0).cpu().numpy())


def on_white(image: Tensor) -> Tensor:
    return image if len(image) == 3 else image[:3] * image[3] + 1 - image[3]


def with_alpha(image: Tensor) -> Tensor:
    return image if len(image) == 4 else torch.cat([image, torch.ones_like(image[:1])])


def without_holes(image: Tensor) -> Tensor:
    """RGB with the hidden pixels replaced by visible ones, so they cannot skew its statistics."""
    if len(image) == 3 or not image[3].any():
        return on_white(image)
    visible = image[3] > 0
    rgb, shown = image[:3].clone(), image[:3, visible]
    picks = torch.linspace(0, shown.shape[1] - 1, int((~visible).sum()), device=image.device)
    rgb[:, ~visible] = shown[:, picks.long().clamp_max(shown.shape[1] - 1)]
    return rgb
