"""Section 3.4: train a U-Net, on this one pair, to deform the painting."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor, nn

from stylelab.ops.warp import compose
from stylelab.options import DEFORM_STEPS, ShuffleOptions
from stylelab.pixelshuffler.field import displace
from stylelab.pixelshuffler.losses import Loss, objective
from stylelab.pixelshuffler.unet import UNet
from stylelab.runtime import finite, mixed_precision

LEARNING_RATE = 3e-3  # As in the authors' code.
PATIENCE = 50  # Steps over which the loss is averaged, to judge convergence.
TOLERANCE = 0.005  # The share by which that average may still change.
FEWEST_STEPS = 200  # Early on, the loss can stall and then fall again.


@dataclass(frozen=True)
class Step:
    number: int
    loss: float
    image: Tensor
    field: Tensor


def converged(losses: list[float]) -> bool:
    if len(losses) < FEWEST_STEPS:
        return False
    before = fmean(losses[-2 * PATIENCE : -PATIENCE])
    recent = fmean(losses[-PATIENCE:])
    return abs(before - recent) <= TOLERANCE * abs(before)


def new_network(seed: int, device: torch.device) -> nn.Module:
    """Made on the CPU, so that a seed means the same on every device."""
    with torch.random.fork_rng([]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        return UNet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def deform(
    content: Tensor,
    style: Tensor,
    loss: str | Loss = ShuffleOptions.loss,
    steps: int | None = None,
    feedback: bool = True,
    seed: int = ShuffleOptions.seed,
) -> Iterator[Step]:
    """Yield every step: exactly `steps` of them, or else until the loss converges.

    The paper warps the original painting once. With `feedback`, as in the authors' code, each
    step warps the last step's result, and the field is the composition of all the steps.
    """
    if content.shape != style.shape:
        raise ValueError("content and style must have one shape; crop the style with `cover`")
    if steps is not None and steps < 0:
        raise ValueError(f"`steps` cannot be negative, and is {steps}")
    total = DEFORM_STEPS if steps is None else steps
    network = new_network(seed, content.device)
    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, foreach=True)
    cost = objective(loss, content, style)
    source, field = style, torch.zeros_like(style[:2])
    losses = []
    for number in range(1, total + 1):
        with torch.enable_grad():
            with mixed_precision(content.device):
                velocity = network(torch.cat([content, source]))  # D = N_theta(C, S)
            image, move = displace(source, finite(velocity, "check the loss and its gradient"))
            value = finite(cost(image, number / total), "check the loss")
            optimiser.zero_grad()
            value.backward()
        optimiser.step()  # Descends; the update rule as printed would climb.
        image, move = image.detach(), move.detach()
        if feedback:
            source, field = image, compose(field, move)
        else:
            field = move
        losses.append(value.item())
        yield Step(number, losses[-1], image, field)
        if steps is None and converged(losses):
            return
