"""A diffusion model as the pipeline sees it: encode, predict the noise, decode."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.models.denoiser import Denoiser
from stylelab.models.hooks import Policy, own_frame, self_attention_layers
from stylelab.models.memory import Budget
from stylelab.models.schedule import Schedule
from stylelab.ops.resize import Shape, shape_of
from stylelab.options import Family, option_name
from stylelab.runtime import digest, finite


class Codec(Protocol):
    @property
    def scale(self) -> int:
        """Pixels to a latent, along one side."""

    def encode(self, images: Tensor) -> Tensor: ...

    def decode(self, latents: Tensor) -> Tensor: ...

    def state_dict(self) -> dict[str, Any]: ...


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
    def denoiser(self) -> Denoiser:
        return Denoiser(self.unet, self.prompt, self.family, self.scale)

    @property
    def budget(self) -> Budget:
        return self.denoiser.budget

    def fingerprint(self) -> str:
        """A hash of all that was read from the model's files, and of its precision."""
        config = {key: value for key, value in self.unet.config.items() if key[0] != "_"}
        settings = sorted(config.items()), self.schedule, self.predicts_v, self.prompt.dtype
        weights = [*self.unet.state_dict().values(), *self.codec.state_dict().values()]
        return digest(settings, self.prompt, *weights)

    def remedy(self) -> str:
        if self.prompt.dtype == torch.float32:
            return "the model's weights may be damaged"
        return f"try {option_name('precision', 'float32')}"

    def widen(self) -> None:
        """Compute in float32 from now on."""
        self.unet.float()
        self.prompt = self.prompt.float()
        self.denoiser.use(self.prompt)

    def encode(self, images: Tensor) -> Tensor:
        """(N, 3, H, W) to latents. The edges are extended to a whole number of them."""
        height, width = shape_of(images)
        padding = (0, -width % self.scale, 0, -height % self.scale)
        padded = F.pad(images.to(self.device), padding, mode="replicate")
        return self.codec.encode(padded).float()

    def decode(self, latents: Tensor, shape: Shape | None = None) -> Tensor:
        """A NaN in any step reaches this point, so only here is it looked for."""
        height, width = shape or (None, None)
        images = finite(self.codec.decode(latents), self.remedy())
        return images[..., :height, :width].clamp(0, 1)

    def noise(self, z: Tensor, t: int, policy: Policy = own_frame) -> Tensor:
        """epsilon_theta(z, t) in float32, with `policy` in charge of self-attention."""
        output = self.denoiser(z, t, policy)
        if self.predicts_v:
            signal, noise = self.schedule.scales(t)
            output = signal * output + noise * z
        return output
