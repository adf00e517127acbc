"""How much memory this process may still take."""

from collections.abc import Iterator
from contextlib import suppress
from math import inf
from pathlib import Path

import psutil
import torch

from stylelab.runtime import HOST, smaller

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For cgroups 2 and 1: the file with the limit, and the use that the kernel cannot take back.
CONTROLLERS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def room_in_cgroups() -> Iterator[int]:
    """The bytes left under the limit of each container, or batch job, that holds this process."""
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []
    for line in lines:
        _, controller, name = line.split(":", 2)
        if controller not in CONTROLLERS:
            continue
        (limit, used), own = CONTROLLERS[controller], Path(name.lstrip("/"))
        for group in (own, *own.parents):
            folder = CGROUPS / controller / group
            with suppress(OSError, ValueError):  # The group is out of sight, or its limit is "max".
                usage = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - int(usage[used])


def free_addresses() -> float:
    """The bytes left under `ulimit -v`, which also counts what libraries map and never touch."""
    process = psutil.Process()
    if not psutil.LINUX or (limit := process.rlimit(psutil.RLIMIT_AS)[0]) == psutil.RLIM_INFINITY:
        return inf
    return limit - process.memory_info().vms


def free_bytes(device: torch.device) -> float:
    """A card's free memory, with what torch holds in reserve. Other devices use the host's."""
    if device.type != "cuda":
        return min(psutil.virtual_memory().available, free_addresses(), *room_in_cgroups())
    free, _ = torch.cuda.mem_get_info(device)
    return free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def require_memory(needed: float, subject: str = "this", remedy: str = "") -> None:
    """Raise if the host has fewer bytes free, since Linux would kill us without a word."""
    free = free_bytes(HOST)
    if needed > free:
        cause = f"needs about {needed / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free"
        raise MemoryError(f"{subject} {cause}; {remedy or smaller()}")
