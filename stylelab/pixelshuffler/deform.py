"""The paper's method: train a U-Net, on this one pair, to deform the painting (section 3.4)."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from stylelab.ops.warp import compose, warp
from stylelab.options import DEFORM_STEPS
from stylelab.pixelshuffler.field import integrate
from stylelab.pixelshuffler.losses import Loss, objective
from stylelab.pixelshuffler.unet import UNet
from stylelab.runtime import finite, mixed_precision

LEARNING_RATE = 3e-3
PATIENCE, TOLERANCE = 50, 0.005


@dataclass(frozen=True)
class Step:
    number: int
    loss: float
    image: Tensor
    field: Tensor


def converged(losses: list[float]) -> bool:
    """Whether the mean loss of the last 50 steps is within half a per cent of the 50 before."""
    if len(losses) < 4 * PATIENCE:
        return False
    before, recent = fmean(losses[-2 * PATIENCE : -PATIENCE]), fmean(losses[-PATIENCE:])
    return abs(before - recent) <= TOLERANCE * abs(before)


def deform(
    content: Tensor,
    style: Tensor,
    loss: str | Loss = "mi",
    steps: int | None = None,
    feedback: bool = True,
    seed: int = 0,
) -> Iterator[Step]:
    """Yield every step: exactly `steps` of them, or else until the loss converges.

    The paper warps the original painting once. With `feedback`, as in the authors' code, each
    step warps the last step's result, and the field is the composition of all the steps.
    """
    if content.shape != style.shape:
        raise ValueError("content and style must have one shape; crop the style with `cover`")
    with torch.random.fork_rng([]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        network = UNet().to(content.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, foreach=True)
    cost, total = objective(loss, content, style), steps or DEFORM_STEPS
    source, field, losses = style, torch.zeros_like(style[:2]), []
    for number in range(1, total + 1):
        with torch.enable_grad():
            with mixed_precision(content.device):
                velocity = network(torch.cat([content, source]))  # D = N_theta(C, S)
            move = integrate(finite(velocity, "check the loss and its gradient"))
            image = warp(source, move)
            value = finite(cost(image, number / total), "check the loss")
            optimiser.zero_grad()
            value.backward()
        optimiser.step()  # Descends; the update rule as printed would climb.
        image, move = image.detach(), move.detach()
        source, field = (image, compose(field, move)) if feedback else (style, move)
        losses.append(value.item())
        yield Step(number, losses[-1], image, field)
        if steps is None and converged(losses):
            return
