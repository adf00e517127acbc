"""Check a student's function, say what is wrong with it, and reward one that works."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import torch
from IPython.display import display

NOT_WRITTEN = "Not written yet. Fill in the function above, run its cell, and run this one again."
TOLERANCE = 2e-3  # Expected values are written to three decimals.
MOST_SHOWN = 12  # Values of a result that are printed.


def in_words(values: torch.Tensor) -> str:
    numbers = [f"{value:.3g}" for value in values.flatten()[:MOST_SHOWN].tolist()]
    if values.ndim == 0:
        return numbers[0]
    return f"[{', '.join(numbers)}{', ...' if values.numel() > MOST_SHOWN else ''}]"


def difference(result: Any, expected: Any) -> str | None:
    """What is wrong with a result, if anything."""
    if result is None:
        return "returned nothing (is `return` missing?)"
    try:
        ours, theirs = (torch.as_tensor(x).detach().cpu().float() for x in (result, expected))
    except (TypeError, ValueError, RuntimeError):
        return f"returned a {type(result).__name__}, where a number or a tensor is needed"
    if ours.shape != theirs.shape:
        return f"returned the shape {tuple(ours.shape)}, where {tuple(theirs.shape)} is needed"
    if not torch.allclose(ours, theirs, atol=TOLERANCE):
        return f"returned {in_words(ours)}, where {in_words(theirs)} is right"
    return None


@dataclass
class Exercise:
    reward: Callable[[Callable], object]  # Makes something to show with a function that works.
    cases: list[tuple] = field(default_factory=list)

    def expect(self, *arguments: Any, to_give: Any, hint: str) -> None:
        self.cases.append((arguments, to_give, hint))

    def fault(self, function: Callable) -> str | None:
        for number, (arguments, expected, hint) in enumerate(self.cases, 1):
            try:
                problem = difference(function(*deepcopy(arguments)), expected)
            except NotImplementedError:
                return NOT_WRITTEN
            except Exception as error:  # A half-written answer must not stop Run All either.
                problem = f"raised {type(error).__name__}: {error}"
            if problem:
                return f"Not yet. In case {number}, {function.__name__} {problem}.\n{hint}"
        return None

    def check(self, function: Callable) -> None:
        fault = self.fault(function)
        print(fault or f"{function.__name__} is right in all {len(self.cases)} cases.")
        if not fault and (shown := self.reward(function)) is not None:
            display(shown)
