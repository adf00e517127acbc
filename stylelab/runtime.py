"""Where the work runs, in what precision, and how it fails when the machine is too small."""

import hashlib
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import psutil
import torch
from torch import Tensor

from stylelab.options import option_name

HOST = torch.device("cpu")
LOCK = threading.RLock()  # Threads share the models, the face detector and the random numbers.


def console() -> TextIO:
    """Where progress goes. A notebook would show the error stream as a red warning."""
    return sys.stdout if "ipykernel" in sys.modules else sys.stderr


def smaller() -> str:
    return f"try a smaller {option_name('size')}"


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """The named device, which must be there. `auto` is CUDA, or else the CPU.

    It is never MPS, where some versions of torch lack our operations or give wrong gradients.
    """
    present = {"cuda": torch.cuda.device_count(), "mps": torch.mps.device_count(), "cpu": 1}
    if name == "auto":
        name = "cuda" if present["cuda"] else "cpu"
    kind, _, index = str(name).partition(":")
    well_formed = not index or index.isdigit()
    if kind not in present or not well_formed:
        raise ValueError(f"unknown device {str(name)!r}; use auto, cpu, mps, cuda or cuda:N")
    if int(index or 0) >= present[kind]:
        remedy = f"try {option_name('device', 'cpu')}"
        raise ValueError(f"this machine has no {name} device that torch can use; {remedy}")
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


def free_bytes(device: torch.device) -> int:
    """A card's free memory, with what torch holds in reserve. Other devices use the host's."""
    if device.type != "cuda":
        return psutil.virtual_memory().available
    free, _ = torch.cuda.mem_get_info(device)
    return free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def require_memory(needed: float) -> None:
    """Raise if the host has fewer bytes free, since Linux would kill us without a word."""
    free = free_bytes(HOST)
    if needed > free:
        cause = f"this needs about {needed / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free"
        raise MemoryError(f"{cause}; {smaller()}")


def is_out_of_memory(error: RuntimeError) -> bool:
    """Whether an allocation failed, by the message: only CUDA has an exception class for it."""
    return any(sign in str(error) for sign in ("out of memory", "DefaultCPUAllocator"))


@contextmanager
def explaining_memory_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise MemoryError(f"ran out of memory; {smaller()}") from error


@contextmanager
def one_job() -> Iterator[None]:
    """Run a command once any other thread's has finished, and without gradients."""
    with LOCK, torch.no_grad(), explaining_memory_errors():
        yield


def digest(*parts: object) -> str:
    """A hash of tensors by their values, and of anything else by its `repr`."""
    sha = hashlib.sha256()
    for part in parts:
        if isinstance(part, Tensor):
            sha.update(part.float().cpu().contiguous().numpy().data)
        else:
            sha.update(repr(part).encode())
    return sha.hexdigest()[:32]


# Taken on import, since a later edit does not change the code that runs.
SOURCE = digest(*map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py"))))
