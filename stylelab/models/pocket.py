"""The pocket backbone's patch codec, and the pocket VGG, which measures frames with no download.

`tools/distil.py` taught the second two things: the leading principal components of VGG16's features
at three scales, and how far apart LPIPS finds two pictures.
"""

from functools import cache
from itertools import pairwise

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from stylelab.media.samples import DATA
from stylelab.models.features import frozen, imagenet_normalised

PATCH = 4  # Pixels a side of the patch that one latent stands for.
CONTEXT = 8  # The width of the prompt, which is one token of zeros.
WEIGHTS = DATA / "pocket" / "vgg.safetensors"
STAGES = ((3, 32), (32, 64, 64), (64, 128, 128, 128))  # Widths at each scale.


class PatchCodec(nn.Module):
    """Latents are the leading principal components of 4 x 4 patches."""

    scale = PATCH
    basis: Tensor
    spread: Tensor

    def __init__(self, basis: Tensor, spread: Tensor) -> None:
        super().__init__()
        self.register_buffer("basis", basis)
        self.register_buffer("spread", spread)

    def encode(self, images: Tensor) -> Tensor:
        return F.conv2d(images * 2 - 1, self.basis, stride=PATCH) / self.spread

    def decode(self, latents: Tensor) -> Tensor:
        return (F.conv_transpose2d(latents * self.spread, self.basis, stride=PATCH) + 1) / 2


def stage(widths: tuple[int, ...]) -> nn.Sequential:
    # With no kinks in the network, nearly equal frames get nearly equal gradients.
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layers.append(nn.Conv2d(inputs, outputs, 3, padding=1))
        layers.append(nn.SiLU())
    return layers


class PocketVgg(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stage(widths) for widths in STAGES)
        self.directions = nn.Conv2d(128, 128, 1)
        self.log_scales = nn.Parameter(torch.full((128, 1, 1), -1.0))

    def forward(self, images: Tensor) -> list[Tensor]:
        x = imagenet_normalised(images).contiguous(memory_format=torch.channels_last)
        hidden = []
        for depth, layers in enumerate(self.stages):
            if depth:
                x = F.avg_pool2d(x, 2, ceil_mode=True)
            x = layers(x)
            hidden.append(x)
        return hidden

    def places(self, hidden: list[Tensor]) -> Tensor:
        """Vectors whose squared distance stands in for LPIPS, place by place."""
        return F.normalize(self.directions(hidden[-1]).float()) * self.log_scales.exp()


def squared_distance(a: Tensor, b: Tensor) -> Tensor:
    """Between two batches of `places`: about LPIPS-VGG's third layer, one value a pair."""
    return (a - b).square().sum(1).mean((1, 2))


@cache
def pocket_vgg(device: torch.device) -> PocketVgg:
    with torch.device("cpu"):
        network = PocketVgg()
    network.load_state_dict(load_file(WEIGHTS), strict=False)  # It also holds the tool's heads.
    frozen(network, device)
    return network
