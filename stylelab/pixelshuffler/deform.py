"""Section 3.4: train a U-Net, on this one pair, to deform the painting."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils import get_total_norm
from torch.optim import Adam

from stylelab.ops.graphs import graphed, has_graphs
from stylelab.ops.warp import compose
from stylelab.options import DEFORM_STEPS, ShuffleOptions
from stylelab.pixelshuffler.field import displace
from stylelab.pixelshuffler.losses import Loss, objective
from stylelab.pixelshuffler.unet import UNet
from stylelab.runtime import LOCK, finite, mixed_precision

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
    """A seeded U-Net, made on the CPU so that a seed means the same on every device."""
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
    device = content.device
    as_graph = has_graphs(device) and not callable(loss)  # A caller's own loss may do anything.
    with LOCK:  # Making a network draws on the random numbers that all threads share.
        network, cost = new_network(seed, device), objective(loss, content, style)
    optimiser = Adam(network.parameters(), LEARNING_RATE, fused=True, capturable=as_graph)
    image, field = style.detach().clone(), torch.zeros_like(style[:2])
    value, done = torch.zeros((), device=device), torch.zeros((), device=device)

    def step() -> None:  # It updates the same tensors each time, as a CUDA graph requires.
        source = image if feedback else style
        optimiser.zero_grad()
        with torch.enable_grad():
            with mixed_precision(device):
                velocity = network(torch.cat([content, source]))  # D = N_theta(C, S)
            # A warp by NaN would crash before the weights came to be checked.
            moved, move = displace(source, velocity.nan_to_num(0, 0, 0))
            error = cost(moved, done.add_(1) / total)
            error.backward()
        optimiser.step()  # Descends; the update rule as printed would climb.
        value.copy_(error.detach().squeeze())
        image.copy_(moved.detach())
        field.copy_(compose(field, move.detach()) if feedback else move.detach())

    advance = partial(next, graphed(step, device)) if as_graph else step
    losses = torch.zeros(total, device=device)
    for number in range(1, total + 1):
        advance()
        losses[number - 1] = value
        time_to_check = number % PATIENCE == 0 or number == total
        if time_to_check:
            finite(losses, "check the loss")
            finite(get_total_norm(network.parameters()), "check the loss's gradient")
        yield Step(number, value.clone(), image.clone(), field.clone())
        if time_to_check and steps is None and converged(losses[:number]):
            return
