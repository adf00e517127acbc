"""One entry on one pair: make its result, measure it, and turn it into a row."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from stylelab.bench.context import Context
from stylelab.bench.datasets import Pair, square
from stylelab.bench.entries import Entry
from stylelab.bench.exports import as_file_name
from stylelab.bench.measuring import Styles, measure_film, measure_pacing, measure_picture
from stylelab.bench.records import Row, environment
from stylelab.bench.rows import Method
from stylelab.media.clips import read_frames
from stylelab.media.images import save_image
from stylelab.media.pixels import from_levels, to_levels
from stylelab.ops.resize import cover
from stylelab.painting.inversion import RECENT
from stylelab.runtime import clock, digest

STYLES_KEPT = 64  # Enough for the papers' 40, so each is read and analysed once.
STRIP = 5  # Frames of a result that are saved as its picture.


class Case(NamedTuple):
    key: str  # A hash of all that its numbers depend on, besides the settings.
    code: str
    entry: Entry
    pair: Pair


def timed(method: Method, context: Context, content: Tensor, styles: Tensor) -> tuple[Tensor, Row]:
    """A method's result, with its seconds, and on a card its peak memory."""
    device = context.device
    context.invert.saved_seconds = 0
    context.remarks.clear()
    RECENT.clear()  # Or one row would be spared what another had paid for.
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    start = clock(device)
    result = method(context, content, styles)
    cost = {"seconds": round(clock(device) - start + context.invert.saved_seconds, 3)}
    if device.type == "cuda":
        cost["peak_mb"] = round(torch.cuda.max_memory_allocated(device) / 1e6)
    return result, cost | context.remarks


def read_content(context: Context, path: Path) -> Tensor:
    """A photo or a clip, as a batch of square frames."""
    size = context.settings["size"]
    if context.settings["table"] == "shuffle":
        return square(path, size)[None].to(context.device)
    frames = read_frames(path, size, context.settings["frames"])
    return torch.stack([cover(frame, (size, size)) for frame in frames]).to(context.device)


def make(case: Case, context: Context, content: Tensor, styles: Styles) -> tuple[Tensor, Row]:
    """The result, rounded to 8 bits as it is saved, and its cost unless another tool made it."""
    if case.entry.method:
        result, cost = timed(case.entry.method, context, content, styles.images)
    else:
        result, cost = read_content(context, case.entry.files[case.pair]), {}
    return from_levels(to_levels(result)), cost


def makes_again(case: Case, row: Row, context: Context) -> bool:
    """Run a stored case again, and say whether every pixel of its result is the same."""
    styles = Styles(case.pair.styles, context.settings["size"], context.device)
    result, _ = make(case, context, read_content(context, case.pair.content), styles)
    return digest(result) == row["pixels"]


def run_cases(cases: Iterable[Case], context: Context, folder: Path) -> Iterator[Row]:
    """Save each case's picture in `folder`, and yield its row."""
    settings, loaded = context.settings, None
    measure = measure_film if settings["table"] == "morph" else measure_picture
    styles_of = lru_cache(STYLES_KEPT)(Styles)
    provenance = {"settings": settings} | environment(context.device)
    for case in cases:
        key, code, entry, pair = case
        if pair.content != loaded:
            context.invert.forget_clips()
            content, loaded = read_content(context, pair.content), pair.content
        styles = styles_of(pair.styles, settings["size"], context.device)
        result, cost = make(case, context, content, styles)
        values = measure(result, content, styles, settings)
        if settings["table"] == "morph" and entry.method:
            values |= measure_pacing(entry.method(context, content[:1], styles.images), settings)
        picture = f"pictures/{as_file_name(entry.name)}/{as_file_name(pair.stem())}.png"
        picks = torch.linspace(0, len(result) - 1, min(len(result), STRIP)).long()
        save_image(torch.cat(list(result[picks]), dim=2), folder / picture, force=True)
        labels = {"case": key, "method": entry.name} | pair.names()
        origin = {
            "source": entry.source,
            "code": code,
            "picture": picture,
            "pixels": digest(result),
        }
        yield labels | origin | values | cost | provenance
