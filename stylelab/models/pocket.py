"""The pocket backbone's patch codec, which takes the place of a VAE."""

import torch.nn.functional as F
from torch import Tensor, nn

PATCH = 4  # Pixels a side of the patch that one latent stands for.
CONTEXT = 8  # The width of the prompt, which is one token of zeros.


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
