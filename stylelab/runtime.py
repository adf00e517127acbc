"""Where the work runs, in what precision, and how it fails."""

import hashlib
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from traceback import walk_tb
from typing import TextIO
from warnings import catch_warnings

import torch
from torch import Tensor

from stylelab.options import USER_ERRORS, option_name

HOST = torch.device("cpu")
LOCK = threading.RLock()  # Threads share the models, the caches and the random numbers.
# What torch, OpenCV, the decoders and Python itself say. They have no exception class in common.
OUT_OF_MEMORY = r"(?i)out of memory|can't allocate|bad_alloc|insufficient memory|MemoryError\(\)"


def console() -> TextIO:
    """Where progress goes. A notebook would show the error stream as a red warning."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return sys.stdout if in_notebook else sys.stderr


def smaller() -> str:
    return f"try a smaller {option_name('size')}"


@contextmanager
def brief_errors() -> Iterator[None]:
    """A notebook shows our own complaints as the command line does, with no traceback."""
    try:
        yield
    except USER_ERRORS as error:
        *_, (origin, _) = walk_tb(error.__traceback__)
        if origin.f_globals.get("__name__", "").startswith("stylelab."):  # Not the user's code.
            error._render_traceback_ = partial(list, [f"{type(error).__name__}: {error}"])  # type: ignore[union-attr]
        raise


def root_cause(error: BaseException) -> BaseException:
    earlier = error.__cause__ or error.__context__
    return root_cause(earlier) if earlier else error


def first_sentence(error: BaseException) -> str:
    return str(error).partition("\n")[0].partition(". ")[0].rstrip(".")


def fault_of(device: str) -> str | None:
    """Why torch cannot compute there. It also counts cards whose kernels or driver it lacks."""
    try:
        with catch_warnings(action="ignore"):
            torch.ones(1, device=device).item()
    except Exception as error:  # Not all of CUDA's are RuntimeErrors.
        return f"torch cannot use the {device} device ({first_sentence(error)})"
    return None


@cache
def best_device() -> str:
    """Never MPS, where some versions of torch lack our operations or give wrong gradients."""
    if not torch.cuda.device_count():
        return "cpu"
    if fault := fault_of("cuda"):
        print(f"{fault}, so the CPU is used", file=console())
    return "cpu" if fault else "cuda"


@brief_errors()
def pick_device(name: str | torch.device = "auto") -> torch.device:
    """The named device, which must work. `auto` is CUDA if that works, or else the CPU."""
    present = {"cuda": torch.cuda.device_count(), "mps": torch.mps.device_count(), "cpu": 1}
    name = best_device() if name == "auto" else str(name)
    kind, _, index = name.partition(":")
    well_formed = not index or index.isdigit()
    if kind not in present or not well_formed:
        raise ValueError(f"unknown device {name!r}; use auto, cpu, mps, cuda or cuda:N")
    absent = int(index or 0) >= present[kind]
    if fault := f"this machine has no {name} device" if absent else fault_of(name):
        raise ValueError(f"{fault}; try {option_name('device', 'cpu')}")
    if kind == "cuda" and not index:  # Or `cuda` and `cuda:0` would each get a copy of the model.
        return torch.device(kind, torch.cuda.current_device())
    return torch.device(name)


def fast_dtype(device: torch.device, trains: bool = False) -> torch.dtype:
    """The fastest safe precision for a network. Gradients underflow in float16, so `trains`
    rules it out; bfloat16 is only fast where the hardware has it."""
    if device.type == "cuda" and not trains:
        return torch.float16
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    enabled = fast_dtype(device, trains=True) == torch.bfloat16
    # A cached cast of a weight, first made under no_grad, would silently cut its gradient.
    return torch.autocast(device.type, torch.bfloat16, enabled, cache_enabled=False)


def clock(device: torch.device) -> float:
    """The time, once the device has finished what it was given."""
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return time.perf_counter()


def finite(values: Tensor, remedy: str) -> Tensor:
    if not values.isfinite().all():
        raise FloatingPointError(f"the computation gave non-finite values; {remedy}")
    return values


def is_out_of_memory(error: Exception) -> bool:
    return bool(re.search(OUT_OF_MEMORY, repr(error)))


@contextmanager
def explaining_memory_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        names_a_file = isinstance(error, OSError | ValueError)  # It might be called anything.
        if names_a_file or not is_out_of_memory(error):
            raise
        raise MemoryError(f"ran out of memory; {smaller()}") from error


@contextmanager
def one_job() -> Iterator[None]:
    """Run a command once any other thread's has finished, and without gradients."""
    with LOCK, torch.no_grad(), brief_errors(), explaining_memory_errors():
        yield


def digest(*parts: object) -> str:
    """A hash of tensors and bytes by their values, and of anything else by its `repr`."""
    sha = hashlib.sha256()
    for part in parts:
        if isinstance(part, Tensor):
            sha.update(part.float().cpu().contiguous().numpy().data)
        else:
            sha.update(part if isinstance(part, bytes) else repr(part).encode())
    return sha.hexdigest()[:32]


# Taken on import, since a later edit does not change the code that runs.
SOURCE = digest(*map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py"))))
