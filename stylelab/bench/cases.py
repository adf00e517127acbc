"""One entry on one pair: name it, make it, measure it and store it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path

import torch
from torch import Tensor

from stylelab.bench import datasets, records
from stylelab.bench.context import Context
from stylelab.bench.datasets import Pair
from stylelab.bench.entries import Entry
from stylelab.bench.escaping import as_file_name
from stylelab.bench.records import Row
from stylelab.bench.tables import TABLES, read_styles
from stylelab.media.images import save_image
from stylelab.media.pixels import from_levels, to_levels
from stylelab.runtime import digest

STYLES_KEPT = 64  # Enough for the papers' 40, so each is read and analysed once.
STRIP = 5  # Frames of a result that are saved as its picture.


@dataclass(frozen=True)
class Case:
    key: str  # A hash of all that its numbers depend on, besides the settings.
    code: str
    entry: Entry
    pair: Pair

    def picture(self) -> str:
        return f"pictures/{as_file_name(self.entry.name)}/{as_file_name(self.pair.stem())}.png"

    def labels(self) -> Row:
        """How its row begins."""
        origin = {"source": self.entry.source, "code": self.code, "picture": self.picture()}
        return {"case": self.key, "method": self.entry.name} | self.pair.names() | origin


def cases_of(pairs: list[Pair], entries: list[Entry], codes: list[str]) -> list[Case]:
    """Pair by pair, so that the entries can share what is read and inverted for each."""
    checksum = cache(datasets.checksum)
    cases = []
    for pair in pairs:
        for entry, code in zip(entries, codes, strict=True):
            made = [entry.files[pair]] if entry.files else []
            files = [checksum(path) for path in (pair.content, *pair.styles, *made)]
            key = digest(entry.name, code, pair.names(), files)[:16]
            cases.append(Case(key, code, entry, pair))
    return cases


def make(case: Case, context: Context, content: Tensor, styles: Tensor) -> tuple[Tensor, Row]:
    """The result, and what it cost. Another tool's cost is not known."""
    if case.entry.method is None:
        read = TABLES[context.settings["table"]].read_content
        return read(context, case.entry.files[case.pair]), {}
    context.invert.saved_seconds = 0
    context.remarks.clear()
    with records.metered(context.device) as cost:
        result = case.entry.method(context, content, styles)
    cost["seconds"] = round(cost["seconds"] + context.invert.saved_seconds, 3)
    return result, cost | context.remarks


def save_strip(result: Tensor, path: Path) -> None:
    picks = torch.linspace(0, len(result) - 1, min(len(result), STRIP)).long()
    save_image(torch.cat(list(result[picks]), dim=2), path, force=True)


def run_cases(cases: Iterable[Case], context: Context, folder: Path, rank: int) -> None:
    table, loaded = TABLES[context.settings["table"]], None
    styles_of = lru_cache(STYLES_KEPT)(partial(read_styles, context))
    provenance = {"settings": context.settings} | records.environment(context.device)
    with records.appending(folder / f"rows-{rank}.jsonl") as write:
        for case in cases:
            if case.pair.content != loaded:
                context.invert.forget_clips()
                loaded = case.pair.content
                content = table.read_content(context, loaded)
            styles = styles_of(case.pair.styles)
            result, cost = make(case, context, content, styles.images)
            result = from_levels(to_levels(result))  # Measure the picture as it is saved.
            measures = table.measure(context, case.entry.method, result, content, styles)
            save_strip(result, folder / case.picture())
            write(case.labels() | measures | cost | provenance)
