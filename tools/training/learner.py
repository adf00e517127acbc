"""Everything that changes in training, and the one update that changes it."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from stylelab.models.backbone import Backbone
from tools.training.critics import build_critics
from tools.training.muon import Muon
from tools.training.terms import Losses, total

WEIGHT_DECAY = 0.08  # Times the rate: how fast unused weights shrink.
BETAS, CRITIC_BETAS = (0.9, 0.99), (0.5, 0.99)  # A critic's target moves, so it forgets sooner.
TINY = 1e-30  # A gradient can be zero.
CRITIC_PACE = 0.25  # The critics' learning rate, as a share of the UNet's.


def reads_prompt(name: str) -> bool:
    """The prompt is all zeros, so only the last bias of cross-attention has any effect."""
    if "attn2" in name:
        return not name.endswith("to_out.0.bias")
    return "transformer_blocks" in name and "norm2" in name


def is_hidden_matrix(name: str, weight: nn.Parameter) -> bool:
    return weight.ndim > 1 and not name.startswith(("conv_in", "conv_out"))


def gradient_norm(weights: Iterable[nn.Parameter]) -> Tensor:
    return nn.utils.get_total_norm([weight.grad for weight in weights if weight.grad is not None])


class Learner:
    """The backbone, its running average (which is what is saved), the critics and optimisers."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.average = deepcopy(backbone.unet).requires_grad_(False)
        self.critics = build_critics().to(backbone.device)
        hidden: list[nn.Parameter] = []
        others: list[nn.Parameter] = []
        for name, weight in backbone.unet.named_parameters():
            weight.requires_grad_(not reads_prompt(name))
            if weight.requires_grad:
                (hidden if is_hidden_matrix(name, weight) else others).append(weight)
        self.weights = hidden + others
        self.optimisers: dict[str, torch.optim.Optimizer] = {
            "muon": Muon(hidden, WEIGHT_DECAY),
            "adam": torch.optim.Adam(others, betas=BETAS),
            "critics_adam": torch.optim.Adam(self.critics.parameters(), betas=CRITIC_BETAS),
        }

    def update(self, losses: Losses, rate: float, average_share: float) -> None:
        """Take one step, unless a gradient is NaN or infinite: Adam would never forget it."""
        for optimiser in self.optimisers.values():
            optimiser.zero_grad()
        total(losses.terms).backward(inputs=self.weights)
        if losses.critics is not None:
            losses.critics.backward()
        length = gradient_norm(self.weights)
        if not (length.isfinite() and gradient_norm(self.critics.parameters()).isfinite()):
            return
        for weight in self.weights:
            if weight.grad is not None:
                weight.grad /= length.clamp_min(TINY)  # Every batch counts alike, whatever its t.
        for name, optimiser in self.optimisers.items():
            optimiser.param_groups[0]["lr"] = rate * (CRITIC_PACE if name == "critics_adam" else 1)
            optimiser.step()
        latest = self.backbone.unet.parameters()
        for average, weight in zip(self.average.parameters(), latest, strict=True):
            average.lerp_(weight.detach(), average_share)

    def parts(self) -> dict[str, Any]:
        return {
            "unet": self.backbone.unet,
            "codec": self.backbone.codec,
            "average": self.average,
            "critics": self.critics,
            **self.optimisers,
        }

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self.parts().items()}

    def load_state_dict(self, states: dict[str, Any]) -> None:
        for name, part in self.parts().items():
            part.load_state_dict(states[name])
