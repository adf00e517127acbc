"""Result rows on disk: JSON lines, one file a process, one folder for each set of settings."""

import json
import os
import platform
import time
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from stylelab import __version__

FORMAT = 1
BUILT_IN, FUNCTION, FILES = "stylelab", "function", "files"  # What a row's `source` can be.
CHANGES = "changes.jsonl"  # A line for each time that a method's code was found to have changed.
OUTPUTS = ("report.md", "table.csv", "table.tex")
Row = dict[str, Any]


def append(path: Path, rows: Iterable[Row]) -> None:
    """Write each row durably, as soon as it is made."""
    with path.open("ab") as file:
        file.truncate(path.read_bytes().rfind(b"\n") + 1)  # Drop a row that a kill cut short.
        for row in rows:
            stamped = {"format": FORMAT} | row | {"time": time.time()}
            file.write(json.dumps(stamped, allow_nan=False).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())


def current_rows(folder: Path) -> list[Row]:
    """The last row of each method, content and style, if the method's latest code made it."""
    lines = []
    for path in [*sorted(folder.glob("rows-*.jsonl")), *folder.glob(CHANGES)]:
        lines += [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
    if any(line["format"] != FORMAT for line in lines):
        raise ValueError(f"{folder}: written by a newer stylelab; upgrade to read it")
    lines.sort(key=lambda line: line.get("time", 0))
    codes = {line["method"]: line.get("code") for line in lines}
    rows = [line for line in lines if "case" in line]
    # Some file systems give "StyleID" and "styleid" the same folder of pictures.
    last = {(row["method"].casefold(), row["content"], row["style"]): row for row in rows}
    return [row for row in last.values() if row.get("code") == codes[row["method"]]]


def supersede(folder: Path, method: str, code: str) -> None:
    """Hide the method's rows that other code made, and delete the tables that show them."""
    for name in OUTPUTS:
        (folder / name).unlink(missing_ok=True)
    append(folder / CHANGES, [{"method": method, "code": code}])


def environment(device: torch.device) -> Row:
    """The versions and the hardware, as a row records them."""
    processor = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else processor
    libraries = {package: version(package) for package in ("torch", "diffusers")}
    return {
        "versions": {"stylelab": __version__} | libraries,  # A clone's metadata may be older.
        "hardware": f"{device.type}: {name}, {torch.get_num_threads()} CPU thread(s)",
    }
