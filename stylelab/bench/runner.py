"""Run a table's cases, writing a row for each as it goes and skipping those already done."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import timedelta
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from tqdm import tqdm

from stylelab import __version__
from stylelab.bench import datasets, metrics, records
from stylelab.bench.context import Context
from stylelab.bench.records import Row
from stylelab.bench.tables import TABLES, read_styles
from stylelab.film.resume import digest
from stylelab.media.files import writing
from stylelab.media.images import save_image
from stylelab.media.pixels import from_levels, to_levels
from stylelab.models import weights
from stylelab.models.features import lpips_network
from stylelab.options import MAX_DIFFUSION_STEPS, NETWORKS, PROFILES, BenchOptions, spelt
from stylelab.runtime import explaining_memory_errors, pick_device

# What a row's numbers depend on, besides its method and its input files.
SHARED = ("size", "steps", "model", "lpips", "seed")
STYLES_KEPT = 64  # Enough for the papers' 40, so each is read once.
STRIP = 5  # Frames of a result that are saved as its picture.
LONGEST_WAIT = timedelta(days=7)  # For the slowest of several processes.


@dataclass(frozen=True)
class Results:
    folder: Path
    rows: pd.DataFrame

    @classmethod
    def open(cls, folder: str | Path, cases: set[str] | None = None) -> "Results":
        """A finished or unfinished run; with `cases`, only those rows."""
        rows = {row["case"]: row for row in records.read_rows(Path(folder))}
        wanted = [row for case, row in rows.items() if cases is None or case in cases]
        if len({json.dumps(row["settings"], sort_keys=True) for row in wanted}) != 1:
            raise ValueError(f"{folder}: holds no rows, or rows made with different settings")
        return cls(Path(folder), pd.DataFrame(wanted).sort_values(["content", "style", "method"]))

    @property
    def settings(self) -> Row:
        return self.rows["settings"].iloc[0]

    def picture(self, case: str) -> Path:
        return self.folder / "pictures" / f"{case}.png"

    def fid_file(self, method: str) -> Path:
        cases = sorted(self.rows[self.rows["method"] == method]["case"])
        return self.folder / f"fid-{digest(cases)[:12]}.json"

    def fid(self, method: str) -> float | None:
        path = self.fid_file(method)
        return json.loads(path.read_text())["fid"] if path.exists() else None


@dataclass(frozen=True)
class Case:
    key: str  # A hash of all that its numbers depend on, besides the settings.
    method: str
    content: Path
    styles: tuple[Path, ...]


def names_of(content: Path, styles: tuple[Path, ...]) -> Row:
    return {"content": content.stem, "style": " > ".join(path.stem for path in styles)}


def record_fids(results: Results, styles: dict[str, Path], device: torch.device) -> None:
    """Each method's saved pictures against their cases' styles, where there are enough."""

    @cache
    def features(path: Path) -> torch.Tensor:
        image = datasets.square(path, results.settings["size"])
        return metrics.inception(results.settings["fid"], device)(image[None].to(device))

    for method, cases in results.rows.groupby("method")["case"]:
        if len(cases) < metrics.FEWEST_FOR_FID or results.fid(method) is not None:
            continue
        ours = torch.cat([features(results.picture(case)) for case in cases])
        theirs = torch.cat([features(styles[case]) for case in cases])
        record = {"format": records.FORMAT, "method": method, "results": len(cases)}
        record["fid"] = metrics.frechet_distance(ours, theirs)
        with writing(results.fid_file(method), force=True) as draft:
            draft.write_text(json.dumps(record))


def resolve(table: str, given: dict[str, Any]) -> dict[str, Any]:
    """The options given, over those of the profile, over those of its set of networks."""
    if table not in TABLES:
        raise ValueError(f"the table is shuffle or morph, not {table!r}")
    options = asdict(BenchOptions.parse(given))
    stated = {name: value for name, value in options.items() if value is not None}
    chosen = PROFILES[table, stated["profile"]] | stated
    if table == "morph" and chosen["steps"] > MAX_DIFFUSION_STEPS:
        raise ValueError(f"{spelt('steps')} must be at most {MAX_DIFFUSION_STEPS} for morph")
    known = TABLES[table].methods
    methods = chosen.get("methods", known)
    if isinstance(methods, str):
        methods = [name.strip() for name in methods.split(",")]
    if unknown := set(methods) - set(known):
        raise ValueError(f"no row is called {', '.join(unknown)}; there are {', '.join(known)}")
    return NETWORKS[chosen["networks"]] | chosen | {"methods": list(dict.fromkeys(methods))}


def identify(table: str, chosen: dict[str, Any], device: torch.device) -> Row:
    """The settings that rows must share. Loading the judges now makes a failure come early."""
    settings = {"table": table, "device": device.type, "stylelab": __version__}
    settings |= {key: chosen[key] for key in SHARED + TABLES[table].settings}
    lpips_network(chosen["lpips"], device)
    if table == "shuffle":
        metrics.transformer("dinov2", device)
    return settings | {"model": str(chosen["model"])}


def cases_of(
    content: Path, styles: tuple[Path, ...], files: list[str], methods: list[str], context: Context
) -> list[Case]:
    """One case for each method. `files` are the checksums of the content and the styles."""
    cases = []
    for method in methods:
        inputs = files
        if method in TABLES[context.settings["table"]].on_a_backbone:
            # A backbone that was retrained under the same name must not inherit the old rows.
            inputs = [*files, digest(context.model.unet.conv_out.weight)]
        key = digest(method, names_of(content, styles), inputs)[:16]
        cases.append(Case(key, method, content, styles))
    return cases


def save_strip(result: torch.Tensor, path: Path) -> None:
    picks = torch.linspace(0, len(result) - 1, min(len(result), STRIP)).long()
    save_image(torch.cat(list(result[picks]), dim=2), path, force=True)


def run_cases(cases: Iterable[Case], context: Context, folder: Path, rank: int) -> None:
    table, loaded = TABLES[context.settings["table"]], None
    styles_of = lru_cache(STYLES_KEPT)(partial(read_styles, context))
    provenance = {"settings": context.settings} | records.environment(context.device)
    with records.appending(folder / f"rows-{rank}.jsonl") as write:
        for case in cases:
            if case.content != loaded:
                context.invert.forget_clips()
                content, loaded = table.read_content(context, case.content), case.content
            method, styles = table.methods[case.method], styles_of(case.styles)
            context.invert.saved_seconds = 0
            with records.metered(context.device) as cost:
                result = method(context, content, styles.images)
            cost["seconds"] = round(cost["seconds"] + context.invert.saved_seconds, 3)
            result = from_levels(to_levels(result))  # Measure the picture as it is saved.
            measures = table.measure(context, method, result, content, styles)
            save_strip(result, folder / "pictures" / f"{case.key}.png")
            row = {"case": case.key, "method": case.method} | names_of(case.content, case.styles)
            write(row | measures | cost | provenance)


@explaining_memory_errors()
@torch.no_grad()
def run(table: str, **given: Any) -> Results | None:
    """Run `shuffle` or `morph`; the keywords are `stylelab.options.BenchOptions`.

    Under `accelerate launch` each process takes a share, and only the first returns the results.
    """
    from accelerate import PartialState

    chosen = resolve(table, given)
    if "weights" in chosen:
        os.environ[weights.VARIABLE] = os.fspath(chosen["weights"])
    device = pick_device(chosen["device"])
    state = PartialState(cpu=device.type == "cpu", timeout=LONGEST_WAIT)
    device = state.device if state.num_processes > 1 else device
    with state.local_main_process_first():
        dataset = datasets.load(table, os.fspath(chosen["data"]))
        pairs = datasets.choose(dataset, str(chosen["subset"]))
        settings = identify(table, chosen, device) | {"papers_data": dataset.papers_own}
    context = Context(settings, device)
    folder = Path(chosen["output"]) / f"{table}-{settings['size']}px-{digest(settings)[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    done = {row["case"] for row in records.read_rows(folder) if row["settings"] == settings}

    checksum = cache(datasets.checksum)
    cases, mine = [], []
    for number, (content, styles) in enumerate(pairs):
        files = [checksum(path) for path in (content, *styles)]
        of_pair = cases_of(content, styles, files, chosen["methods"], context)
        cases += of_pair
        # Consecutive pairs share a content, so a block of them shares its inversion too.
        owner = number * state.num_processes // len(pairs)
        if owner == state.process_index:
            mine += [case for case in of_pair if case.key not in done]
    shown = chosen["progress"] and state.is_local_main_process
    to_run = tqdm(mine, table, leave=False, disable=not shown)
    run_cases(to_run, context, folder, state.process_index)

    state.wait_for_everyone()
    if not state.is_main_process:
        return None
    results = Results.open(folder, {case.key for case in cases})
    if table == "shuffle":
        record_fids(results, {case.key: case.styles[0] for case in cases}, device)
    return results
