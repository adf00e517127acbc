"""Stable Diffusion's own parts: its files, its VAE and the empty prompt."""

from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from torch import Tensor, nn

SD15 = "stable-diffusion-v1-5/stable-diffusion-v1-5"
SD15_BYTES = 2.1e9  # Of its weights on a card, in half precision.


class VaeCodec(nn.Module):
    """The VAE, run frame by frame, since at 512 px it needs more memory than the UNet."""

    def __init__(self, vae: Any) -> None:
        super().__init__()
        self.vae = vae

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


def has_file(source: str, name: str) -> bool:
    if Path(source).is_dir():
        return Path(source, name).exists()
    try:
        hf_hub_download(source, name)
    except EntryNotFoundError:  # Also raised offline, for a file that is not in the cache.
        return False
    return True


def how_to_read(source: str, component: str) -> dict[str, Any]:
    """The arguments that load one component, in its half-size fp16 variant if it has one."""
    stem = "model" if component == "text_encoder" else "diffusion_pytorch_model"
    variant = "fp16" if has_file(source, f"{component}/{stem}.fp16.safetensors") else None
    return {"subfolder": component, "variant": variant, "use_safetensors": True}


def read_vae(source: str, device: torch.device) -> VaeCodec:
    from diffusers import AutoencoderKL

    vae = AutoencoderKL.from_pretrained(source, **how_to_read(source, "vae"))
    vae = vae.float()  # It can overflow in float16.
    return VaeCodec(vae.to(device).requires_grad_(False))


def empty_prompt(source: str) -> Tensor:
    """The embedding of "", padded by the checkpoint's tokenizer: versions 1 and 2 differ."""
    from transformers import CLIPTextModel, CLIPTokenizer

    if not has_file(source, "tokenizer/tokenizer_config.json"):
        raise ValueError("it has no tokenizer folder")
    tokenizer = CLIPTokenizer.from_pretrained(source, subfolder="tokenizer")
    encoder = CLIPTextModel.from_pretrained(source, **how_to_read(source, "text_encoder"))
    length = encoder.config.max_position_embeddings
    tokens = tokenizer("", padding="max_length", max_length=length, return_tensors="pt").input_ids
    return encoder(tokens).last_hidden_state.detach()
