"""Section 3.3: differentiable mutual information between two images."""

import torch
from torch import Tensor

BINS = 23  # As in the authors' code.
LEVELS = 256  # Of the fine histogram that stands in for the pixels.
TINY = 1e-7  # Keeps an empty bin's logarithm finite.


def parzen_window(values: Tensor, bins: int = BINS) -> Tensor:
    """Each value's soft membership of each bin: Gaussians half a bin wide, summing to one."""
    centres = torch.linspace(0, 1, bins, device=values.device)
    sigma = 0.5 / (bins - 1)
    distances = (values[..., None] - centres) / sigma
    return (-0.5 * distances**2).softmax(-1)


def joint_distribution(a: Tensor, b: Tensor, bins: int = BINS) -> Tensor:
    """p(a, b): the mean, over pixels, of the product of their two memberships. Pixels of one level
    have one membership, so counting the levels first is far faster."""
    window = parzen_window(torch.linspace(0, 1, LEVELS, device=a.device), bins)
    return window.T @ fine_histogram(a, b) @ window


def cell_and_remainder(image: Tensor) -> tuple[Tensor, Tensor]:
    levels = image.flatten().float().clamp(0, 1) * (LEVELS - 1)
    cell = levels.detach().floor().clamp_(max=LEVELS - 2)
    return cell, levels - cell


def fine_histogram(a: Tensor, b: Tensor) -> Tensor:
    """A 256 x 256 histogram in which each pair is shared linearly among its four nearest cells."""
    row, down = cell_and_remainder(a)
    column, right = cell_and_remainder(b)
    cell = row.mul(LEVELS).add_(column).long()

    def total(weights: Tensor) -> Tensor:
        return down.new_zeros(LEVELS**2).scatter_add(0, cell, weights).view(LEVELS, LEVELS)

    # The shares are (1 - down)(1 - right) and so on. Multiplied out, they need only four totals.
    count = total(down.new_ones(1).expand_as(down))
    downs, rights, diagonal = total(down), total(right), total(down * right)
    own = count - downs - rights + diagonal
    below = (downs - diagonal).roll(1, 0)
    beside = (rights - diagonal).roll(1, 1)
    return (own + below + beside + diagonal.roll((1, 1), (0, 1))) / len(cell)


def mutual_information(a: Tensor, b: Tensor, bins: int = BINS) -> Tensor:
    """I(a; b) in nats, for tensors of one shape in [0, 1], with all channels pooled."""
    if a.shape != b.shape:
        raise ValueError(f"the images must have one shape, not {tuple(a.shape)}, {tuple(b.shape)}")
    joint = joint_distribution(a, b, bins)
    independent = joint.sum(1, keepdim=True) * joint.sum(0, keepdim=True)  # p(a) p(b)
    ratio = (joint + TINY) / (independent + TINY)
    return (joint * (ratio + TINY).log()).sum()
