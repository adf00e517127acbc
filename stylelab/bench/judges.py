"""The networks that measure a run: loading them before the work, and FID after it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch

from stylelab.bench import datasets, metrics, records
from stylelab.bench.records import Row
from stylelab.bench.results import Results
from stylelab.media.files import PathLike, writing
from stylelab.models import weights
from stylelab.models.features import lpips_network, vgg16


@contextmanager
def weights_from(folder: PathLike | None) -> Iterator[None]:
    """Look in this folder before downloading, for one run alone."""
    before = os.environ.get(weights.VARIABLE)
    if folder is not None:
        path = Path(folder).expanduser()
        if not path.is_dir():
            raise FileNotFoundError(f"{path}: no such folder of weights; check the path")
        os.environ[weights.VARIABLE] = str(path)
    try:
        yield
    finally:
        os.environ.pop(weights.VARIABLE, None)
        if before is not None:
            os.environ[weights.VARIABLE] = before


def load_judges(settings: Row, pairs: int, device: torch.device) -> None:
    """Every one that the run will need, so that missing weights stop it before its first case."""
    lpips_network(settings["lpips"], device)
    vgg16(device)
    if settings["table"] == "morph":
        metrics.transformer(settings["embedding"], device)
        return
    metrics.transformer("dinov2", device)
    if pairs >= metrics.FEWEST_FOR_FID:
        metrics.inception(settings["fid"], device)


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
