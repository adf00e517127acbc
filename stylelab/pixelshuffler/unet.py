"""Section 3.2: the network N_theta, which looks at both images and proposes a motion."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTHS = (32, 48, 64)  # Channels at a half, a quarter and an eighth of the picture's size.
LEAK = 0.25  # The activation's slope below zero.
FIRST_SPEED = 0.5  # The velocity's deviation before training, in pixels.


def unit(width: int) -> nn.Module:
    """A convolution with each channel normalised over the picture."""
    # On a batch of one this is instance normalisation, with a faster kernel.
    norm = nn.BatchNorm2d(width, affine=False, track_running_stats=False)
    return nn.Sequential(nn.Conv2d(width, width, 3, padding=1), norm, nn.LeakyReLU(LEAK))


class Down(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shrink = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1)
        self.refine = nn.Sequential(unit(outputs), unit(outputs))

    def forward(self, x: Tensor) -> Tensor:
        x = self.shrink(x)
        return x + self.refine(x)


class UNet(nn.Module):
    """(6, H, W) in, a velocity field (2, H, W) out."""

    def __init__(self, widths: tuple[int, ...] = WIDTHS) -> None:
        super().__init__()
        self.down = nn.ModuleList(Down(fine, coarse) for fine, coarse in pairwise((6, *widths)))
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(unit(width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], 2 * 4, 3, padding=1)  # x and y, for each of 2 x 2 pixels.
        self.log_speed = nn.Parameter(torch.tensor(FIRST_SPEED).log())

    def forward(self, pair: Tensor) -> Tensor:
        _, height, width = pair.shape
        x = pair[None].contiguous(memory_format=torch.channels_last)
        skips = []
        for down in self.down:
            x = down(x)
            skips.append(x)
        for level in reversed(range(len(self.up))):
            skip = skips[level]
            from_below = F.interpolate(self.narrow[level](x), skip.shape[-2:])
            x = skip + self.up[level](skip + from_below)
        velocity = F.pixel_shuffle(self.head(x), 2)[..., :height, :width]
        # Left unnormalised, the velocity grows until feedback floods the picture with one colour.
        direction = F.instance_norm(velocity.float().contiguous())[0]
        return direction * self.log_speed.exp()
