"""Call a UNet under an attention policy: as CUDA graphs, where that is safe and there is room."""

from collections import OrderedDict
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from stylelab.models.hooks import Policy, attending, install
from stylelab.models.memory import Budget
from stylelab.ops.graphs import Graphed, has_graphs
from stylelab.options import Family

SHAPES_KEPT = 6  # Graphs are kept for this many shapes of input, which covers a film or a photo.


def layout_for(family: Family, device: torch.device) -> torch.memory_format:
    channels_last = family.channels_last or device.type == "cpu"
    return torch.channels_last if channels_last else torch.contiguous_format


def call(unet: Any, prompt: Tensor, x: Tensor, t: Tensor) -> tuple[Tensor]:
    return (unet(x, t, prompt).sample.float(),)


class Denoiser(nn.Module):
    """A module of its own, so that a hook on it sees every call, replayed or not."""

    def __init__(self, unet: Any, prompt: Tensor, family: Family, scale: int) -> None:
        super().__init__()
        self.unet, self.family, self.scale = unet, family, scale
        self.use(prompt)

    def use(self, prompt: Tensor) -> None:
        """The prompt's dtype and device must be the UNet's."""
        self.prompt = prompt
        self.budget = Budget(self.family, prompt.device, prompt.dtype)
        self.graphs: OrderedDict[tuple, Graphed] = OrderedDict()
        install(self.unet, prompt)

    def graphed(self, shape: torch.Size) -> Graphed:
        """A graph is fixed to one shape, and to one way of padding. The latest few are kept."""
        key = shape, self.unet.conv_in.padding_mode
        if key not in self.graphs:
            pixels = shape[-2] * shape[-1] * self.scale**2
            work = partial(call, self.unet, self.prompt)
            self.graphs[key] = Graphed(work, self.budget.can_replay(shape[0], pixels))
        self.graphs.move_to_end(key)
        if len(self.graphs) > SHAPES_KEPT:
            self.graphs.popitem(last=False)
        return self.graphs[key]

    def give_up_graphs(self) -> bool:
        """Free their memory, and make no more of those shapes. False if there were none."""
        had_any = any(graphed.capture for graphed in self.graphs.values())
        for graphed in self.graphs.values():
            graphed.wanted, graphed.capture = False, None
        return had_any

    def is_replayable(self) -> bool:
        """A replay would give no gradient, and would skip anyone's hooks inside the UNet."""
        device = self.prompt.device
        if not has_graphs(device) or torch.is_grad_enabled():
            return False
        if torch.is_autocast_enabled(device.type) or self.unet.conv_in.weight.requires_grad:
            return False
        return not any(m._forward_hooks or m._forward_pre_hooks for m in self.unet.modules())

    def forward(self, z: Tensor, t: int, policy: Policy) -> Tensor:
        x = z.to(self.prompt.dtype, memory_format=layout_for(self.family, z.device))
        timestep = torch.full((), t, device=z.device)  # Filled there, and not copied from the host.
        with attending(policy, t):
            if self.is_replayable():
                [output] = self.graphed(x.shape)(x, timestep)
            else:
                [output] = call(self.unet, self.prompt, x, timestep)
        return output
