"""A diffusion model as the pipeline sees it: encode, predict the noise, decode."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.models.hooks import Layer, Policy, attend, attending, own_frame, self_attention_layers
from stylelab.models.schedule import Schedule
from stylelab.ops.resize import Shape, shape_of
from stylelab.options import Family, spelt
from stylelab.runtime import finite


class Codec(Protocol):
    @property
    def scale(self) -> int:
        """Pixels to a latent, along one side."""

    def encode(self, images: Tensor) -> Tensor: ...

    def decode(self, latents: Tensor) -> Tensor: ...


def without_overflow(values: Tensor) -> Tensor:
    return finite(values, f"try {spelt('precision', 'float32')}")


@dataclass(eq=False)
class Backbone:
    name: str
    family: Family
    unet: Any
    codec: Codec
    schedule: Schedule
    predicts_v: bool
    prompt: Tensor

    @property
    def device(self) -> torch.device:
        return self.prompt.device

    @property
    def scale(self) -> int:
        return self.codec.scale

    @cached_property
    def layers(self) -> dict[str, Any]:
        return self_attention_layers(self.unet)

    @cached_property
    def prompt_modules(self) -> dict[str, Any]:
        modules = self.unet.named_modules()
        return {name: module for name, module in modules if name.endswith(".attn2")}

    @cached_property
    def prompt_layers(self) -> dict[str, Layer]:
        """The prompt never changes, so its keys and values are projected once."""
        modules = self.prompt_modules.items()
        return {name: Layer(name, module, self.prompt) for name, module in modules}

    def read_prompt(self, layer: Layer) -> Tensor:
        prompt = self.prompt_layers[layer.name]
        if self.prompt.shape[1] == 1:  # A softmax over one token is 1, whatever the query.
            return prompt.v
        return attend(layer.q, prompt.k, prompt.v)

    def encode(self, images: Tensor) -> Tensor:
        """(N, 3, H, W) to latents. The edges are extended to a whole number of them."""
        height, width = shape_of(images)
        padding = (0, -width % self.scale, 0, -height % self.scale)
        padded = F.pad(images.to(self.device), padding, mode="replicate")
        return self.codec.encode(padded).float()

    def decode(self, latents: Tensor, shape: Shape | None = None) -> Tensor:
        height, width = shape or (None, None)
        images = without_overflow(self.codec.decode(latents))
        return images[..., :height, :width].clamp(0, 1)

    def noise(self, z: Tensor, t: int, policy: Policy = own_frame) -> Tensor:
        """epsilon_theta(z, t) in float32, with `policy` in charge of self-attention."""
        x = z.to(self.prompt.dtype, memory_format=torch.channels_last)
        with attending(self.layers, policy, t), attending(self.prompt_modules, self.read_prompt):
            output = self.unet(x, t, self.prompt).sample.float()
        if self.predicts_v:
            signal, noise = self.schedule.scales(t)
            output = signal * output + noise * z
        return without_overflow(output)
