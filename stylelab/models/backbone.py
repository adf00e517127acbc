"""A diffusion model as the pipeline sees it: encode, predict the noise, decode."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.models.hooks import Policy, install, own_frame
from stylelab.models.memory import Budget
from stylelab.models.schedule import Schedule
from stylelab.ops.resize import Shape, area_of, shape_of
from stylelab.options import POCKET, Family, option_name
from stylelab.runtime import digest, finite


@dataclass(eq=False)
class Backbone:
    name: str
    family: Family
    unet: Any
    codec: Any  # A module with `encode`, `decode` and `scale`, the pixels to a side of a latent.
    schedule: Schedule
    predicts_v: bool
    prompt: Tensor

    def __post_init__(self) -> None:
        self.unet.to(self.device, memory_format=self.layout)
        install(self.unet, self.prompt)

    @property
    def device(self) -> torch.device:
        return self.prompt.device

    @property
    def scale(self) -> int:
        return self.codec.scale

    @cached_property
    def layout(self) -> torch.memory_format:
        """Channels last, but for Stable Diffusion on a card, where that is the slower."""
        is_quicker = self.family is POCKET or self.device.type == "cpu"
        return torch.channels_last if is_quicker else torch.contiguous_format

    def budget(self, shape: Shape, steps: int) -> Budget:
        return Budget(self.family, self.device, self.prompt.dtype, area_of(shape), steps)

    def fingerprint(self) -> str:
        """A hash of all that was read from the model's files, and of its precision."""
        config = {key: value for key, value in self.unet.config.items() if key[0] != "_"}
        settings = sorted(config.items()), self.schedule, self.predicts_v, self.prompt.dtype
        weights = [*self.unet.state_dict().values(), *self.codec.state_dict().values()]
        return digest(settings, self.prompt, *weights)

    def in_float32(self) -> "Backbone":
        """A copy in full precision. This one is left as it is, since the loader shares it."""
        return replace(self, unet=deepcopy(self.unet).float(), prompt=self.prompt.float())

    def encode(self, images: Tensor) -> Tensor:
        """(N, 3, H, W) to latents. The edges are extended to a whole number of them."""
        height, width = shape_of(images)
        padding = (0, -width % self.scale, 0, -height % self.scale)
        padded = F.pad(images.to(self.device), padding, mode="replicate")
        return self.codec.encode(padded).float()

    def decode(self, latents: Tensor, shape: Shape | None = None) -> Tensor:
        """Latents to images of that shape. A NaN from any step is caught here."""
        remedy = f"try {option_name('precision', 'float32')}"
        if self.prompt.dtype == torch.float32:
            remedy = "the model's weights may be damaged"
        height, width = shape or (None, None)
        images = finite(self.codec.decode(latents), remedy)
        return images[..., :height, :width].clamp(0, 1)

    def noise(self, z: Tensor, t: int, policy: Policy = own_frame) -> Tensor:
        """epsilon_theta(z, t) in float32, with `policy` in charge of self-attention."""
        x = z.to(self.prompt.dtype, memory_format=self.layout)
        timestep = torch.full((), t, device=z.device)  # Filled there, and not copied from the host.
        steering = {"policy": policy, "t": t}
        output = self.unet(x, timestep, self.prompt, cross_attention_kwargs=steering).sample.float()
        if self.predicts_v:
            signal, noise = self.schedule.scales(t)
            output = signal * output + noise * z
        return output
