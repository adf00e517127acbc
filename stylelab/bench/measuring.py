"""Which metrics each table applies to a result, and FID over all of a method's results."""

import json
from functools import cache, cached_property
from pathlib import Path

import torch
from torch import Tensor

from stylelab.bench import metrics
from stylelab.bench.datasets import square
from stylelab.bench.records import FORMAT, Row
from stylelab.bench.results import Results
from stylelab.media.files import writing
from stylelab.models.features import lpips, lpips_network, vgg16
from stylelab.models.gram import gram_distance, grams
from stylelab.runtime import mixed_precision

ENDS = [0, -1]


def load_networks(settings: Row, pairs: int, device: torch.device) -> None:
    """Load the metrics' networks, so that missing weights stop a run before its first case."""
    lpips_network(settings["lpips"], device)
    vgg16(device)
    metrics.transformer(settings.get("embedding", "dinov2"), device)
    if "fid" in settings and pairs >= metrics.FEWEST_FOR_FID:
        metrics.inception(settings["fid"], device)


def fast_grams(images: Tensor) -> list[Tensor]:
    with mixed_precision(images.device):
        return grams(images)


class Styles:
    """A case's paintings, with the features that results are compared with."""

    def __init__(self, paths: tuple[Path, ...], size: int, device: torch.device) -> None:
        self.images = torch.stack([square(path, size) for path in paths]).to(device)
        self.grams = fast_grams(self.images)

    @cached_property
    def marks(self) -> Tensor:
        return metrics.marks(self.images)


def measure_picture(result: Tensor, content: Tensor, styles: Styles, settings: Row) -> Row:
    return {
        "lpips": float(lpips(result, content, settings["lpips"])),
        "gram": float(gram_distance(fast_grams(result), styles.grams)),
        "marks": metrics.mark_distance(metrics.marks(result), styles.marks),
        "hue": metrics.hue_error(result[0], content[0]),
        "palette": metrics.palette_distance(result[0], styles.images[0]),
    }


def measure_film(result: Tensor, content: Tensor, styles: Styles, settings: Row) -> Row:
    steps = metrics.path_steps(result, settings["lpips"])
    distances = lpips(result, content, settings["lpips"])
    own_grams = fast_grams(result)
    end_grams = [layer[ENDS] for layer in own_grams]
    return {
        "lpips": float(distances.mean()),
        "similarity": metrics.frame_similarity(result, settings["embedding"]),
        "ppl": float(steps.sum()),
        "pdv": float(steps.std()),
        "style_loss": metrics.style_loss(own_grams, styles.grams),
        "end_lpips": float(distances[ENDS].mean()),
        "end_gram": float(gram_distance(end_grams, styles.grams).mean()),
        "warp": metrics.warp_error(result, content),
    }


def measure_pacing(still: Tensor, settings: Row) -> Row:
    """Measure the morph of a still frame, in which a clip's own motion does not count."""
    steps = metrics.path_steps(still, settings["lpips"])
    return {
        "balance": metrics.balance(steps),
        "unevenness": metrics.unevenness(steps),
        "crispness": metrics.crispness(still),
    }


def record_fids(results: Results, styles: dict[str, Path], device: torch.device) -> None:
    """Store the FID of each method's saved pictures against their cases' styles."""

    @cache
    def features(path: Path) -> Tensor:
        image = square(path, results.settings["size"])
        return metrics.inception(results.settings["fid"], device)(image[None].to(device))

    for method, cases in results.rows.groupby("method")["case"]:
        if len(cases) < metrics.FEWEST_FOR_FID or results.fid(method) is not None:
            continue
        ours = torch.cat([features(results.picture(case)) for case in cases])
        theirs = torch.cat([features(styles[case]) for case in cases])
        record = {"format": FORMAT, "method": method, "results": len(cases)}
        record["fid"] = metrics.frechet_distance(ours, theirs)
        with writing(results.fid_file(method), force=True) as draft:
            draft.write_text(json.dumps(record))
