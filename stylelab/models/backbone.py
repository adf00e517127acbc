"""A diffusion model as the pipeline sees it: encode, predict the noise, decode."""

import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from stylelab.media.samples import DATA
from stylelab.models.hooks import Layer, Policy, attending, self_attention_layers
from stylelab.models.pocket import CONTEXT, PATCH, PatchCodec
from stylelab.models.schedule import Schedule
from stylelab.ops.resize import Shape
from stylelab.options import POCKET, STABLE_DIFFUSION, Family, spelt
from stylelab.runtime import fast_dtype, finite, pick_device
from stylelab.soyo.attention import attend, own_frame

SD15 = "stable-diffusion-v1-5/stable-diffusion-v1-5"


def checked(values: Tensor) -> Tensor:
    return finite(values, f"try {spelt('precision', 'float32')}")


@dataclass
class VaeCodec:
    """Frame by frame, since at 512 px the VAE needs more memory than the UNet."""

    vae: Any

    def encode(self, images: Tensor) -> Tensor:
        # The posterior's mode: a sample would differ from frame to frame, and flicker.
        modes = [self.vae.encode(image[None] * 2 - 1).latent_dist.mode() for image in images]
        return torch.cat(modes) * self.vae.config.scaling_factor

    def decode(self, latents: Tensor) -> Tensor:
        unscaled = latents / self.vae.config.scaling_factor
        return torch.cat([self.vae.decode(z[None]).sample for z in unscaled]) / 2 + 0.5


@dataclass(eq=False)
class Backbone:
    name: str
    unet: Any
    codec: PatchCodec | VaeCodec
    scale: int  # Pixels to a latent, along one side.
    schedule: Schedule
    predicts_v: bool
    prompt: Tensor

    @property
    def device(self) -> torch.device:
        return self.prompt.device

    @property
    def family(self) -> Family:
        return POCKET if isinstance(self.codec, PatchCodec) else STABLE_DIFFUSION

    @cached_property
    def layers(self) -> dict[str, Any]:
        return self_attention_layers(self.unet)

    @cached_property
    def prompt_layers(self) -> dict[str, Layer]:
        """The prompt never changes, so its keys and values are projected once."""
        modules = self.unet.named_modules()
        return {n: Layer(n, m, self.prompt) for n, m in modules if n.endswith(".attn2")}

    @cached_property
    def prompt_modules(self) -> dict[str, Any]:
        return {name: layer.module for name, layer in self.prompt_layers.items()}

    def read_prompt(self, layer: Layer) -> Tensor:
        prompt = self.prompt_layers[layer.name]
        # A softmax over one token is 1, whatever the query.
        return prompt.v if self.prompt.shape[1] == 1 else attend(layer.q, prompt.k, prompt.v)

    def encode(self, images: Tensor) -> Tensor:
        """(N, 3, H, W) to latents. The edges are extended to a whole number of them."""
        height, width = images.shape[-2:]
        padding = (0, -width % self.scale, 0, -height % self.scale)
        return self.codec.encode(F.pad(images.to(self.device), padding, mode="replicate")).float()

    def decode(self, latents: Tensor, shape: Shape | None = None) -> Tensor:
        height, width = shape or (None, None)
        return checked(self.codec.decode(latents))[..., :height, :width].clamp(0, 1)

    def noise(self, z: Tensor, t: int, policy: Policy = own_frame) -> Tensor:
        """epsilon_theta(z, t) in float32, with `policy` in charge of self-attention."""
        x = z.to(self.prompt.dtype, memory_format=torch.channels_last)
        with attending(self.layers, policy), attending(self.prompt_modules, self.read_prompt):
            output = self.unet(x, t, self.prompt).sample.float()
        signal, noise = self.schedule.scales(t)
        return checked(signal * output + noise * z if self.predicts_v else output)


def empty_prompt(source: str, **how: Any) -> Tensor:
    from transformers import CLIPTextModel

    encoder = CLIPTextModel.from_pretrained(source, subfolder="text_encoder", **how)
    end, length = encoder.config.vocab_size - 1, encoder.config.max_position_embeddings
    return encoder(torch.tensor([[end - 1] + [end] * (length - 1)])).last_hidden_state.detach()


@lru_cache(maxsize=2)
def read_backbone(name: str, device: torch.device, dtype: torch.dtype) -> Backbone:
    from diffusers import AutoencoderKL, DDIMScheduler, UNet2DConditionModel

    source = {"pocket": str(DATA / "pocket"), "sd15": SD15}.get(name, name)
    # Whatever sampler the model came with, its config has the noise schedule it was trained on.
    scheduler = DDIMScheduler.from_pretrained(source, subfolder="scheduler")
    only_half = any(Path(source).glob("unet/*.fp16.safetensors"))
    how = {"use_safetensors": True, "variant": "fp16" if only_half or source == SD15 else None}
    unet = UNet2DConditionModel.from_pretrained(source, subfolder="unet", torch_dtype=dtype, **how)
    if unet.config.addition_embed_type or unet.config.in_channels != unet.config.out_channels:
        raise ValueError("only text-to-image models built like Stable Diffusion 1 are supported")
    codec: PatchCodec | VaeCodec
    if (patches := Path(source, "codec.safetensors")).exists():
        codec, scale = PatchCodec(**load_file(patches)).to(device), PATCH
        prompt = torch.zeros(1, 1, CONTEXT)
    else:  # The VAE stays in float32: it can overflow in float16.
        vae = AutoencoderKL.from_pretrained(source, subfolder="vae", **how).float()
        codec = VaeCodec(vae.to(device).requires_grad_(False))
        scale, prompt = 2 ** (len(vae.config.block_out_channels) - 1), empty_prompt(source, **how)
    return Backbone(
        name,
        unet.to(device, memory_format=torch.channels_last).requires_grad_(False),
        codec,
        scale,
        Schedule(scheduler.alphas_cumprod.tolist(), scheduler.config.steps_offset),
        scheduler.config.prediction_type == "v_prediction",
        prompt.to(device, dtype),
    )


def load_backbone(
    model: str | os.PathLike[str] = "auto",
    device: str | torch.device = "auto",
    precision: str = "auto",
) -> Backbone:
    """`model` is pocket, sd15, a hub id or a folder; auto is pocket."""
    where, name = pick_device(device), os.fspath(model)
    if name == "auto":
        name = "pocket"
    dtype = fast_dtype(where) if precision == "auto" else getattr(torch, precision)
    try:
        with torch.device("cpu"), catch_warnings(action="ignore"):  # diffusers' deprecations.
            return read_backbone(name, where, dtype)
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).splitlines()[0].split(". ")[0].rstrip(".")
        raise OSError(
            f"could not load the model {name} ({cause}); check the name and the connection, "
            f"or use {spelt('model', 'pocket')}"
        ) from error
