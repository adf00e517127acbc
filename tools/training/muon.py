"""Muon (Jordan et al.): momentum, with each matrix's update made nearly orthogonal.

torch has one too, but it takes no convolution kernels and always computes in bfloat16, which is
several times slower than float32 on a CPU without those instructions.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from stylelab.runtime import fast_dtype

MOMENTUM = 0.95  # The share of the last step's direction that is kept.
QUINTIC = (3.4445, -4.775, 2.0315)  # The authors' polynomial, which takes (0, 1] towards 1.
ITERATIONS = 5  # Of the orthogonalisation.
ADAM_SIZE = 0.2  # The root mean square of a usual Adam update, so that one rate suits both.


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors with singular values near 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:  # X X^T is smaller the other way round.
        return orthogonalised(matrix.T).T
    a, b, c = QUINTIC
    x = (matrix / (matrix.norm() + 1e-12)).to(fast_dtype(matrix.device, trains=True))
    for _ in range(ITERATIONS):
        square = x @ x.T
        x = a * x + (b * square + c * square @ square) @ x
    return x.to(matrix.dtype)


class Muon(torch.optim.Optimizer):
    """A kernel is treated as a matrix with a row for each output channel."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float, lr: float = 0) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        [group] = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
            ahead = weight.grad.lerp(momentum, MOMENTUM).flatten(1)  # Nesterov's look ahead.
            update = orthogonalised(ahead) * ADAM_SIZE * max(ahead.shape) ** 0.5
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update.reshape(weight.shape), alpha=group["lr"])
