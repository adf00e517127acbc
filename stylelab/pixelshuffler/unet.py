"""The network N_theta of section 3.2, which looks at both images and proposes a motion."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def unit(layer: nn.Conv2d) -> nn.Module:
    """A convolution with each channel normalised over the picture."""
    # On a batch of one this is instance normalisation, with a faster kernel.
    norm = nn.BatchNorm2d(layer.out_channels, affine=False, track_running_stats=False)
    return nn.Sequential(layer, norm, nn.LeakyReLU(0.25))


class Down(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shrink = nn.Conv2d(inputs, outputs, 3, 2, 1)
        self.refine = nn.Sequential(*[unit(nn.Conv2d(outputs, outputs, 3, 1, 1)) for _ in (1, 2)])

    def forward(self, x: Tensor) -> Tensor:
        x = self.shrink(x)
        return x + self.refine(x)


class UNet(nn.Module):
    """(6, H, W) in, a velocity field (2, H, W) out."""

    def __init__(self, widths: tuple[int, ...] = (32, 48, 64)) -> None:
        super().__init__()
        self.down = nn.ModuleList(Down(a, b) for a, b in pairwise((6, *widths)))
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(unit(nn.Conv2d(a, a, 3, 1, 1)) for a in widths[:-1])
        self.head = nn.Conv2d(widths[0], 2 * 4, 3, 1, 1)
        self.log_speed = nn.Parameter(torch.tensor(0.5).log())

    def forward(self, pair: Tensor) -> Tensor:
        x, skips = pair[None].contiguous(memory_format=torch.channels_last), []
        for down in self.down:
            skips.append(x := down(x))
        for narrow, up, skip in reversed(list(zip(self.narrow, self.up, skips, strict=False))):
            x = skip + up(skip + F.interpolate(narrow(x), skip.shape[-2:]))
        velocity = F.pixel_shuffle(self.head(x), 2)[..., : pair.shape[1], : pair.shape[2]]
        # Left unnormalised, the velocity grows until feedback floods the picture with one colour.
        return F.instance_norm(velocity.float().contiguous())[0] * self.log_speed.exp()
