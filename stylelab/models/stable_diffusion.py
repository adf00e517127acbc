"""Stable Diffusion's own parts: its VAE, and the empty prompt."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

SD15 = "stable-diffusion-v1-5/stable-diffusion-v1-5"


@dataclass
class VaeCodec:
    """Frame by frame, since at 512 px the VAE needs more memory than the UNet."""

    vae: Any

    @property
    def scale(self) -> int:
        halvings = len(self.vae.config.block_out_channels) - 1
        return 2**halvings

    def encode(self, images: Tensor) -> Tensor:
        # The posterior's mode: a sample would differ from frame to frame, and flicker.
        modes = [self.vae.encode(image[None] * 2 - 1).latent_dist.mode() for image in images]
        return torch.cat(modes) * self.vae.config.scaling_factor

    def decode(self, latents: Tensor) -> Tensor:
        unscaled = latents / self.vae.config.scaling_factor
        images = [self.vae.decode(z[None]).sample for z in unscaled]
        return torch.cat(images) / 2 + 0.5


def read_vae(source: str, device: torch.device, **how: Any) -> VaeCodec:
    from diffusers import AutoencoderKL

    vae = AutoencoderKL.from_pretrained(source, subfolder="vae", **how)
    vae = vae.float()  # It can overflow in float16.
    return VaeCodec(vae.to(device).requires_grad_(False))


def empty_prompt(source: str, **how: Any) -> Tensor:
    from transformers import CLIPTextModel

    encoder = CLIPTextModel.from_pretrained(source, subfolder="text_encoder", **how)
    start, end = encoder.config.vocab_size - 2, encoder.config.vocab_size - 1
    tokens = [start] + [end] * (encoder.config.max_position_embeddings - 1)
    return encoder(torch.tensor([tokens])).last_hidden_state.detach()
