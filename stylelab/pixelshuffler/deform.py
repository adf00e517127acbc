"""Section 3.4: train a U-Net, on this one pair, to deform the painting."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils import get_total_norm
from torch.optim import Adam

from stylelab.ops.graphs import Graphed, Work, has_graphs
from stylelab.ops.warp import compose
from stylelab.options import DEFORM_STEPS, ShuffleOptions
from stylelab.pixelshuffler.field import displace
from stylelab.pixelshuffler.losses import Loss, RampedLoss, objective
from stylelab.pixelshuffler.unet import UNet
from stylelab.runtime import finite, mixed_precision

LEARNING_RATE = 3e-3  # As in the authors' code.
PATIENCE = 50  # Steps over which the loss is averaged, and between checks of convergence.
TOLERANCE = 0.005  # The share by which that average may still change.
FEWEST_STEPS = 200  # Early on, the loss can stall and then fall again.


@dataclass(frozen=True)
class Step:
    number: int
    value: Tensor  # Of the loss. It stays on the device, which need not wait until it is read.
    image: Tensor
    field: Tensor

    @property
    def loss(self) -> float:
        return self.value.item()


def converged(losses: Tensor) -> bool:
    if len(losses) < FEWEST_STEPS:
        return False
    before = losses[-2 * PATIENCE : -PATIENCE].mean()
    recent = losses[-PATIENCE:].mean()
    return bool((before - recent).abs() <= TOLERANCE * before.abs())


def new_network(seed: int, device: torch.device) -> nn.Module:
    """Made on the CPU, so that a seed means the same on every device."""
    with torch.random.fork_rng([]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        return UNet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def descent(network: nn.Module, cost: RampedLoss, content: Tensor, feedback: bool) -> Work:
    """One step of Adam, as a function from tensors to tensors."""
    capturable = has_graphs(content.device)
    optimiser = Adam(network.parameters(), LEARNING_RATE, fused=True, capturable=capturable)
    warnings.filterwarnings("ignore", ".*capturable=True")  # It objects to the warm-up steps.

    def step(source: Tensor, field: Tensor, ramp: Tensor) -> tuple[Tensor, ...]:
        optimiser.zero_grad()
        with torch.enable_grad():
            with mixed_precision(content.device):
                velocity = network(torch.cat([content, source]))  # D = N_theta(C, S)
            # A warp by NaN would crash before `deform` came to check the weights.
            image, move = displace(source, velocity.nan_to_num(0, 0, 0))
            value = cost(image, ramp)
            value.backward()
        optimiser.step()  # Descends; the update rule as printed would climb.
        field = compose(field, move.detach()) if feedback else move.detach()
        return value.detach(), image.detach(), field

    return step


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
    work = descent(network, objective(loss, content, style), content, feedback)
    step = Graphed(work, wanted=not callable(loss))  # A caller's own loss may do anything.
    ramps = torch.arange(1, total + 1, device=content.device) / total
    losses = torch.zeros_like(ramps)
    image, field = style, torch.zeros_like(style[:2])
    for number in range(1, total + 1):
        value, image, field = step(image if feedback else style, field, ramps[number - 1])
        losses[number - 1] = value
        time_to_check = number % PATIENCE == 0 or number == total
        if time_to_check:
            finite(losses, "check the loss")
            finite(get_total_norm(network.parameters()), "check the loss's gradient")
        yield Step(number, value, image, field)
        if time_to_check and steps is None and converged(losses[:number]):
            return
