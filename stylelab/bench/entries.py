"""What competes in a run: our rows, the user's functions, and other tools' results."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from stylelab.bench.context import Context
from stylelab.bench.datasets import Pair
from stylelab.bench.fingerprints import fingerprint
from stylelab.bench.functions import ADAPTERS, name_of
from stylelab.bench.records import BUILT_IN, FILES, FUNCTION
from stylelab.bench.rows import Method
from stylelab.bench.tables import TABLES, read_styles
from stylelab.options import option_name


@dataclass(frozen=True)
class Entry:
    name: str
    source: str
    method: Method | None = None
    folder: Path | None = None  # Of another tool's results, which take the place of a method.
    files: dict[Pair, Path] = field(default_factory=dict)


def entry_for(table: str, method: Any) -> Entry:
    if callable(method):
        return Entry(name_of(method), FUNCTION, partial(ADAPTERS[table], method))
    known = TABLES[table].methods
    if method not in known:
        raise ValueError(f"no row is called {method}; there are {', '.join(known)}")
    return Entry(method, BUILT_IN, known[method])


def listed(methods: Any) -> list[Any]:
    if isinstance(methods, str):
        return [name.strip() for name in methods.split(",")]
    return [methods] if callable(methods) else list(methods)


def entries_for(table: str, methods: Any, folders: list[tuple[str, Path]]) -> list[Entry]:
    if methods is None:
        methods = [] if folders else TABLES[table].methods
    entries = [entry_for(table, method) for method in dict.fromkeys(listed(methods))]
    entries += [Entry(name, FILES, folder=folder) for name, folder in folders]
    if not entries:
        raise ValueError(f"{option_name('methods')} is empty; name at least one row")
    [(name, count)] = Counter(entry.name.casefold() for entry in entries).most_common(1)
    if count > 1:
        raise ValueError(f"two rows are called {name}; rename one")
    return entries


def code_of(entry: Entry, context: Context) -> str:
    """A fingerprint of all that makes and measures its results."""
    table = TABLES[context.settings["table"]]
    parts: list[object] = [entry.method, table.read_content, read_styles, table.measure]
    if entry.source == BUILT_IN and entry.name in table.on_a_backbone:
        # A backbone that was retrained under the same name must not inherit the old rows.
        parts += [Context, context.model.unet.conv_out.weight]
    return fingerprint(*parts)
