"""Result rows on disk: JSON lines, one file a process, one folder for each set of settings."""

import json
import os
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
import torch

from stylelab import __version__
from stylelab.runtime import clock

FORMAT = 1
WATCH_SECONDS = 0.02  # Between readings of the process's memory.
BUILT_IN, FUNCTION, FILES = "stylelab", "function", "files"  # What a row's `source` can be.
Row = dict[str, Any]


def read_rows(folder: Path) -> list[Row]:
    rows = []
    for path in sorted(folder.glob("rows-*.jsonl")):
        # What follows the last newline is a row that a kill cut short.
        rows += [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
    if any(row["format"] != FORMAT for row in rows):
        raise ValueError(f"{folder}: written by a newer stylelab; upgrade to read it")
    return rows


def time_of(row: Row) -> float:
    return row.get("time", 0)  # Rows that were stored without one come first, in their own order.


def newest(rows: list[Row]) -> list[Row]:
    """Of the rows for one method, content and style, the last made: its picture is the one kept."""
    by_place = {}
    for row in sorted(rows, key=time_of):
        # Some file systems give "StyleID" and "styleid" the same folder of pictures.
        by_place[row["method"].casefold(), row["content"], row["style"]] = row
    return sorted(by_place.values(), key=time_of)


@contextmanager
def appending(path: Path) -> Iterator[Any]:
    """A function that writes one row, durably."""
    with path.open("ab") as file:
        file.truncate(path.read_bytes().rfind(b"\n") + 1)

        def write(row: Row) -> None:
            stamped = {"format": FORMAT} | row | {"time": time.time()}
            file.write(json.dumps(stamped, allow_nan=False).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

        yield write


@cache
def environment(device: torch.device) -> Row:
    processor = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else processor
    libraries = {package: version(package) for package in ("torch", "diffusers")}
    return {
        "versions": {"stylelab": __version__} | libraries,  # A clone's metadata may be older.
        "hardware": f"{device.type}: {name}, {torch.get_num_threads()} CPU thread(s)",
    }


@contextmanager
def metered(device: torch.device) -> Iterator[Row]:
    """Fills its dictionary with the block's seconds and peak memory: a GPU's, or the process's."""
    process, stop = psutil.Process(), threading.Event()
    cost = Row()
    peak = process.memory_info().rss

    def watch() -> None:
        nonlocal peak
        while not stop.wait(WATCH_SECONDS):
            peak = max(peak, process.memory_info().rss)

    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    threading.Thread(target=watch, daemon=True).start()
    start = clock(device)
    try:
        yield cost
    finally:
        stop.set()
    seconds = clock(device) - start
    most = torch.cuda.max_memory_allocated(device) if device.type == "cuda" else peak
    cost.update(seconds=seconds, peak_mb=round(most / 1e6))
