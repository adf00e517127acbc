"""Run a table's cases, writing a row for each as it goes and skipping those already done."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from tqdm import tqdm

from stylelab import __version__
from stylelab.bench import datasets, metrics, records
from stylelab.bench.records import Row
from stylelab.bench.tables import PAINTS, TABLES
from stylelab.film.resume import digest
from stylelab.media.files import writing
from stylelab.media.images import save_image
from stylelab.models import weights
from stylelab.models.backbone import load_backbone
from stylelab.models.features import lpips_network
from stylelab.options import NETWORKS, PROFILES, BenchOptions
from stylelab.runtime import explaining_memory_errors, pick_device

# What a row's numbers depend on, besides its method and its input files.
SETTINGS = {"shuffle": ("fid",), "morph": ("frames", "embedding")}
SHARED = ("size", "steps", "model", "lpips", "seed")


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


def record_fids(results: Results, styles: dict[str, Path], device: torch.device) -> None:
    """Each method's saved pictures against their cases' styles, where there are enough."""

    @cache
    def features(path: Path) -> torch.Tensor:
        image = datasets.square(path, results.settings["size"])
        return metrics.inception(results.settings["fid"], device)(image[None].to(device))

    for method, cases in results.rows.groupby("method")["case"]:
        if len(cases) >= metrics.FEWEST_FOR_FID and results.fid(method) is None:
            sets = (
                torch.cat([features(path(c)) for c in cases])
                for path in (results.picture, styles.get)
            )
            record = {"format": records.FORMAT, "method": method, "results": len(cases)}
            with writing(results.fid_file(method), force=True) as draft:
                draft.write_text(json.dumps(record | {"fid": metrics.frechet_distance(*sets)}))


def resolve(table: str, given: dict[str, Any]) -> dict[str, Any]:
    if table not in TABLES:
        raise ValueError(f"the table is shuffle or morph, not {table!r}")
    stated = {k: v for k, v in asdict(BenchOptions.parse(given)).items() if v is not None}
    chosen = PROFILES[table, stated["profile"]] | stated
    known, methods = TABLES[table].methods, chosen.get("methods", TABLES[table].methods)
    methods = [m.strip() for m in methods.split(",")] if isinstance(methods, str) else methods
    if unknown := set(methods) - set(known):
        raise ValueError(f"no row is called {', '.join(unknown)}; there are {', '.join(known)}")
    return NETWORKS[chosen["networks"]] | chosen | {"methods": list(dict.fromkeys(methods))}


def identify(table: str, chosen: dict[str, Any], device: torch.device) -> Row:
    """The settings that rows must share. Loading the judges now makes a failure come early."""
    settings = {"table": table, "device": device.type, "stylelab": __version__}
    settings |= {key: chosen[key] for key in SHARED + SETTINGS[table]}
    lpips_network(chosen["lpips"], device)
    if table == "shuffle":
        metrics.transformer("dinov2", device)
    return settings | {"model": str(chosen["model"])}


def run_cases(cases: Iterable[Row], settings: Row, folder: Path, rank: int, device: Any) -> None:
    table, loaded = TABLES[settings["table"]](settings, device), None
    with records.appending(folder / f"rows-{rank}.jsonl") as write:
        for case in cases:
            row = dict(case)
            content_path, style_paths = row.pop("paths")
            if content_path != loaded:
                content, loaded = table.load_content(content_path), content_path
            style, wanted = table.load_style(style_paths)
            table.invert.saved_seconds = 0
            with records.metered(device) as cost:
                result = table.make(row["method"], content, style)
            cost["seconds"] = round(cost["seconds"] + table.invert.saved_seconds, 3)
            result = (result * 255).round() / 255  # Measure the picture as it is saved.
            measures = table.measure(row["method"], result, content, style, wanted)
            strip = result[torch.linspace(0, len(result) - 1, min(len(result), 5)).long()]
            save_image(torch.cat([*strip], 2), folder / "pictures" / f"{row['case']}.png", True)
            write(row | measures | cost | {"settings": settings} | records.environment(device))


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
    state = PartialState(cpu=device.type == "cpu", timeout=timedelta(days=7))
    device = state.device if state.num_processes > 1 else device
    with state.local_main_process_first():
        dataset = datasets.load(table, os.fspath(chosen["data"]))
        pairs = datasets.choose(dataset, str(chosen["subset"]))
        settings = identify(table, chosen, device) | {"papers_data": dataset.papers_own}
    folder = Path(chosen["output"]) / f"{table}-{settings['size']}px-{digest(settings)[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    done = {row["case"] for row in records.read_rows(folder) if row["settings"] == settings}
    # A backbone that was retrained under the same name must not inherit the old one's rows.
    backbones = {
        method: [digest(load_backbone(chosen["model"], device).unet.conv_out.weight)]
        for method in chosen["methods"]
        if table == "morph" or method in ("styleid", *PAINTS)
    }
    checksum, cases, mine = cache(datasets.checksum), [], []
    for number, (content, styles) in enumerate(pairs):
        names = {"content": content.stem, "style": " > ".join(path.stem for path in styles)}
        for method in chosen["methods"]:
            inputs = [checksum(path) for path in (content, *styles)] + backbones.get(method, [])
            key = digest(method, names, inputs)[:16]
            cases.append({"case": key, "method": method, **names, "paths": (content, styles)})
            # Consecutive pairs share a content, so a block of them shares its inversion too.
            if (
                number * state.num_processes // len(pairs) == state.process_index
                and key not in done
            ):
                mine.append(cases[-1])
    shown = chosen["progress"] and state.is_local_main_process
    run_cases(
        tqdm(mine, table, leave=False, disable=not shown),
        settings,
        folder,
        state.process_index,
        device,
    )
    state.wait_for_everyone()
    if not state.is_main_process:
        return None
    results = Results.open(folder, {case["case"] for case in cases})
    if table == "shuffle":
        record_fids(results, {case["case"]: case["paths"][1][0] for case in cases}, device)
    return results
