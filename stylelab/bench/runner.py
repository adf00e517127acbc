"""Run a table's cases, writing a row for each as it goes and skipping those already done."""

import os
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from stylelab import __version__
from stylelab.bench import datasets, judges, records, report
from stylelab.bench.cases import Case, cases_of, run_cases
from stylelab.bench.context import Context
from stylelab.bench.datasets import Pair
from stylelab.bench.entries import Entry, code_of, entries_for
from stylelab.bench.outside import find_results, named_folders
from stylelab.bench.records import Row
from stylelab.bench.results import Results
from stylelab.bench.tables import TABLES
from stylelab.options import MAX_DIFFUSION_STEPS, NETWORKS, PROFILES, BenchOptions, option_name
from stylelab.runtime import console, digest, explaining_memory_errors, pick_device

# What a row's numbers depend on, besides its method and its input files.
SHARED = ("size", "steps", "model", "lpips", "seed")
LONGEST_WAIT = timedelta(days=7)  # For the slowest of several processes.


def resolve(table: str, given: dict[str, Any]) -> dict[str, Any]:
    """The options given, over those of the profile, over those of its set of networks."""
    if table not in TABLES:
        raise ValueError(f"the table is shuffle or morph, not {table!r}")
    options = vars(BenchOptions.parse(given))
    stated = {name: value for name, value in options.items() if value is not None}
    chosen = PROFILES[table, stated["profile"]] | stated
    if table == "morph" and chosen["steps"] > MAX_DIFFUSION_STEPS:
        raise ValueError(f"{option_name('steps')} must be at most {MAX_DIFFUSION_STEPS} for morph")
    if table == "morph" and chosen["converge"]:
        raise ValueError(
            f"{option_name('converge')} is for the deform rows of shuffle, not for morph"
        )
    return NETWORKS[chosen["networks"]] | chosen


def identify(table: str, chosen: dict[str, Any], device: torch.device) -> Row:
    """The settings that rows must share."""
    settings = {"table": table, "device": device.type, "stylelab": __version__}
    settings |= {key: chosen[key] for key in SHARED + TABLES[table].settings}
    return settings | {"model": str(chosen["model"])}


def with_files(entry: Entry, pairs: list[Pair], settings: Row) -> Entry:
    if entry.folder is None:
        return entry
    return replace(entry, files=find_results(entry.folder, pairs, settings.get("frames", 1)))


def prepare(
    table: str, chosen: dict[str, Any], entries: list[Entry], device: torch.device
) -> tuple[Context, list[Case]]:
    """All that can fail before the first case: the data, others' results and the weights."""
    dataset = datasets.load(table, os.fspath(chosen["data"]))
    pairs = datasets.choose(dataset, str(chosen["subset"]))
    settings = identify(table, chosen, device) | {"papers_data": dataset.papers_own}
    entries = [with_files(entry, pairs, settings) for entry in entries]
    judges.load_judges(settings, len(pairs), device)
    context = Context(settings, device)
    codes = [code_of(entry, context) for entry in entries]
    return context, cases_of(pairs, entries, codes)


def share_of(cases: list[Case], process: int, processes: int) -> list[Case]:
    """Consecutive pairs share a content, so a block of them shares its inversion too."""
    pairs = dict.fromkeys(case.pair for case in cases)
    owners = {pair: number * processes // len(pairs) for number, pair in enumerate(pairs)}
    return [case for case in cases if owners[case.pair] == process]


def not_done(cases: list[Case], folder: Path, settings: Row) -> list[Case]:
    rows = records.newest(records.read_rows(folder))
    done = {row["case"] for row in rows if row["settings"] == settings}
    return [case for case in cases if case.key not in done]


def conclude(cases: list[Case], folder: Path, device: torch.device) -> Results:
    results = Results.open(folder, {case.key for case in cases})
    if len(results.rows) < len(cases):
        raise ValueError(
            f"{folder}: some rows are missing; every process must write to this one folder, "
            "and run the same code with the same weights"
        )
    if results.settings["table"] == "shuffle":
        judges.record_fids(results, {case.key: case.pair.styles[0] for case in cases}, device)
    report.write(results)
    return results


@explaining_memory_errors()
@torch.no_grad()
def run(table: str, **given: Any) -> Results | None:
    """Run `shuffle` or `morph`; the keywords are `stylelab.options.BenchOptions`.

    `methods` may list functions beside names: of (content, style) to an image for `shuffle`, and
    of (frames, styles) to as many frames for `morph`.

    Under `accelerate launch` each process takes a share, and only the first returns the results.
    """
    from accelerate import PartialState

    chosen = resolve(table, given)
    entries = entries_for(table, chosen.get("methods"), named_folders(chosen.get("results", [])))
    device = pick_device(chosen["device"])
    state = PartialState(cpu=device.type == "cpu", timeout=LONGEST_WAIT)
    device = state.device if state.num_processes > 1 else device
    with judges.weights_from(chosen.get("weights")):
        with state.local_main_process_first():
            context, cases = prepare(table, chosen, entries, device)
        settings = context.settings
        folder = Path(chosen["output"]) / f"{table}-{settings['size']}px-{digest(settings)[:8]}"
        folder.mkdir(parents=True, exist_ok=True)
        mine = not_done(share_of(cases, state.process_index, state.num_processes), folder, settings)
        shown = chosen["progress"] and state.is_local_main_process
        to_run = tqdm(mine, table, leave=False, file=console(), disable=not shown)
        run_cases(to_run, context, folder, state.process_index)
        state.wait_for_everyone()
        return conclude(cases, folder, device) if state.is_main_process else None
