"""Stopwatches for the speed benchmark."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median

from stylelab.runtime import clock, pick_device

DEVICE = pick_device()
# A small parent, since a child's peak starts from the size of the process that forked it.
PARENT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median, after a warm-up if it is run more than once."""
    times = []
    for _ in range(repeats + (repeats > 1)):
        start = clock(DEVICE)
        work()
        times.append(clock(DEVICE) - start)
    return median(times[-repeats:])


def process(*arguments: object) -> str:
    """Wall time and peak memory of a fresh Python, imports included."""
    start, unit = time.perf_counter(), 1 if sys.platform == "darwin" else 1024
    line = [sys.executable, "-S", "-c", PARENT, sys.executable, *map(str, arguments)]
    peak = int(subprocess.check_output(line, stderr=subprocess.DEVNULL)) * unit
    return f"{time.perf_counter() - start:.2f} s, {peak / 1e9:.2f} GB"


command = partial(process, "-m", "stylelab")


def compare(name: str, ours: float, theirs: float, baseline: str, unit: str = "s") -> None:
    print(f"{name}: {ours:.4g} {unit}; {baseline}: {theirs:.4g} {unit}; {theirs / ours:.2f} times")
