"""Run a table's cases, writing a row for each as it goes and skipping those already done."""

import os
import secrets
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, patch_environment
from tqdm import tqdm

from stylelab import __version__
from stylelab.bench import datasets, measuring, records, report
from stylelab.bench.cases import Case, makes_again, run_cases
from stylelab.bench.context import Context
from stylelab.bench.datasets import PROTOCOLS, Pair
from stylelab.bench.entries import METHODS, Entry, entries_for, find_results
from stylelab.bench.records import BUILT_IN, FUNCTION, Row
from stylelab.bench.results import Results
from stylelab.bench.rows import ON_A_BACKBONE
from stylelab.models import weights
from stylelab.options import MAX_DIFFUSION_STEPS, BenchOptions, option_name
from stylelab.runtime import (
    SOURCE,
    brief_errors,
    console,
    digest,
    explaining_memory_errors,
    pick_device,
)

# The options that a row's numbers depend on: in both tables, and in each.
SHARED = ("size", "steps", "model", "lpips", "seed")
OWN = {"shuffle": ("fid", "converge"), "morph": ("frames", "embedding")}
LONGEST_WAIT = timedelta(days=7)  # For the slowest of several processes.


def resolve(table: str, given: Row) -> Row:
    """The options given, over those of the profile, over those of its set of networks."""
    if table not in METHODS:
        raise ValueError(f"the table is shuffle or morph, not {table!r}")
    options = vars(BenchOptions.parse(given))
    stated = {name: value for name, value in options.items() if value is not None}
    chosen = PROTOCOLS[table]["profiles"][stated["profile"]] | stated
    if table == "morph" and chosen["steps"] > MAX_DIFFUSION_STEPS:
        raise ValueError(f"{option_name('steps')} must be at most {MAX_DIFFUSION_STEPS} for morph")
    if table == "morph" and chosen["converge"]:
        raise ValueError(f"{option_name('converge')} is for shuffle's deform rows, not for morph")
    return PROTOCOLS["networks"][chosen["networks"]] | chosen | {"model": str(chosen["model"])}


def weights_from(folder: str | Path | None) -> dict[str, Path]:
    """The environment in which networks are read from this folder before any is downloaded."""
    if folder is None:
        return {}
    if not (path := Path(folder).expanduser()).is_dir():
        raise FileNotFoundError(f"{path}: no such folder of weights; check the path")
    return {weights.VARIABLE: path}


def plan(entries: list[Entry], pairs: list[Pair], context: Context, folder: Path) -> list[Case]:
    """Every case, under its entry's present code. Rows that other code made are superseded."""
    stored = {row["case"]: row for row in records.current_rows(folder)}
    stored_codes = {row["method"]: row.get("code", "") for row in stored.values()}
    checksum = cache(datasets.checksum)
    fingerprint = cache(lambda: context.model.fingerprint())

    def case_of(entry: Entry, code: str, pair: Pair) -> Case:
        made = [entry.files[pair]] if entry.files else []
        files = [checksum(path) for path in (pair.content, *pair.styles, *made)]
        key = digest(SOURCE, entry.name, code, pair.names(), files)
        return Case(key[:16], code, entry, pair)

    def code_of(entry: Entry) -> str:
        """A hash of our source and model, or a label that a function keeps until it changes."""
        if entry.source != FUNCTION:
            diffuses = context.settings["table"] == "morph" or entry.name in ON_A_BACKBONE
            model = fingerprint() if diffuses and entry.source == BUILT_IN else None
            return digest(SOURCE, entry.source, model)[:16]
        code = stored_codes.get(entry.name, "")
        cases = (case_of(entry, code, pair) for pair in pairs)
        first = next((case for case in cases if case.key in stored), None)
        if not first or not makes_again(first, stored[first.key], context):
            code = secrets.token_hex(8)
        return broadcast_object_list([code])[0]  # Every process takes the first one's.

    codes = {}
    for entry in entries:
        code = codes[entry.name] = code_of(entry)
        if PartialState().is_main_process and stored_codes.get(entry.name, code) != code:
            records.supersede(folder, entry.name, code)
    # Pair by pair, so that the entries share what is read and inverted for each.
    return [case_of(entry, codes[entry.name], pair) for pair in pairs for entry in entries]


def conclude(cases: list[Case], folder: Path, device: torch.device) -> Results:
    """Read the cases' rows back, and write their FIDs, tables and report."""
    results = Results.open(folder, {case.key for case in cases})
    if len(results.rows) < len(cases):
        remedy = "every process must write to this one folder, with the same code and weights"
        raise ValueError(f"{folder}: some rows are missing; {remedy}")
    if results.settings["table"] == "shuffle":
        measuring.record_fids(results, {case.key: case.pair.styles[0] for case in cases}, device)
    report.write(results)
    return results


@brief_errors()
@explaining_memory_errors()
@torch.no_grad()
def run(table: str, **given: Any) -> Results | None:
    """Run `shuffle` or `morph`; the keywords are `stylelab.options.BenchOptions`.

    `methods` may list functions beside names: of (content, style) to an image for `shuffle`, and
    of (frames, styles) to as many frames for `morph`.

    Under `accelerate launch` each process takes a share, and only the first returns the results.
    """
    chosen = resolve(table, given)
    entries = entries_for(table, chosen.get("methods"), chosen.get("results", []))
    device = pick_device(chosen["device"])
    state = PartialState(cpu=device.type == "cpu", timeout=LONGEST_WAIT)
    device = state.device if state.num_processes > 1 else device
    settings: Row = {"table": table, "device": device.type, "stylelab": __version__}
    settings |= {key: chosen[key] for key in SHARED + OWN[table]}
    with patch_environment(**weights_from(chosen.get("weights"))):
        with state.local_main_process_first():  # It does the downloading.
            dataset = datasets.load(table, os.fspath(chosen["data"]))
            pairs = datasets.choose(dataset, str(chosen["subset"]))
            for entry in entries:
                if entry.folder:
                    entry.files = find_results(entry.folder, pairs, settings.get("frames", 1))
            measuring.load_networks(settings, len(pairs), device)
        settings["papers_data"] = dataset.papers_own
        context = Context(settings, device)
        folder = Path(chosen["output"], f"{table}-{settings['size']}px-{digest(settings)[:8]}")
        cases = plan(entries, pairs, context, folder)
        folder.mkdir(parents=True, exist_ok=True)
        state.wait_for_everyone()
        done = {row["case"] for row in records.current_rows(folder)}
        with state.split_between_processes(pairs) as consecutive:  # They share their contents.
            share = set(consecutive)
        mine = [case for case in cases if case.pair in share and case.key not in done]
        shown = chosen["progress"] and state.is_local_main_process
        progress = tqdm(mine, table, leave=False, file=console(), disable=not shown)
        rows = run_cases(progress, context, folder)
        records.append(folder / f"rows-{state.process_index}.jsonl", rows)
        state.wait_for_everyone()
        return conclude(cases, folder, device) if state.is_main_process else None
