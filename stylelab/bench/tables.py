"""The two tables: what each reads, which rows it has, and how it measures them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from stylelab.bench import metrics
from stylelab.bench.context import Context
from stylelab.bench.datasets import square
from stylelab.bench.rows import MORPH_ROWS, ON_A_BACKBONE, SHUFFLE_ROWS, Method
from stylelab.media.clips import read_frames
from stylelab.models.features import lpips
from stylelab.models.gram import gram_distance, grams
from stylelab.ops.resize import cover
from stylelab.runtime import mixed_precision

ENDS = [0, -1]


def fast_grams(images: Tensor) -> list[Tensor]:
    with mixed_precision(images.device):
        return grams(images)


@dataclass(frozen=True)
class Styles:
    images: Tensor
    grams: list[Tensor]

    @cached_property
    def marks(self) -> Tensor:
        return metrics.marks(self.images)


@dataclass(frozen=True)
class Table:
    methods: dict[str, Method]
    on_a_backbone: Collection[str]  # The rows that depend on the diffusion model's weights.
    settings: tuple[str, ...]  # What its numbers depend on, beyond the settings of both tables.
    read_content: Callable[[Context, Path], Tensor]
    measure: Callable[[Context, Method | None, Tensor, Tensor, Styles], dict[str, float]]


def read_styles(context: Context, paths: tuple[Path, ...]) -> Styles:
    squares = [square(path, context.settings["size"]) for path in paths]
    images = torch.stack(squares).to(context.device)
    return Styles(images, fast_grams(images))


def read_photo(context: Context, path: Path) -> Tensor:
    return square(path, context.settings["size"])[None].to(context.device)


def read_clip(context: Context, path: Path) -> Tensor:
    size = context.settings["size"]
    frames = read_frames(path, size, context.settings["frames"])
    return torch.stack([cover(frame, (size, size)) for frame in frames]).to(context.device)


def measure_picture(
    context: Context, method: Method | None, result: Tensor, content: Tensor, styles: Styles
) -> dict[str, float]:
    return {
        "lpips": float(lpips(result, content, context.settings["lpips"])),
        "gram": float(gram_distance(fast_grams(result), styles.grams)),
        "marks": metrics.distance_between_marks(metrics.marks(result), styles.marks),
    }


def measure_pacing(
    context: Context, method: Method, content: Tensor, styles: Styles
) -> dict[str, float]:
    """On the first frame held still, so that the clip's own motion does not count."""
    still = method(context, content[:1], styles.images)
    steps = metrics.path_steps(still, context.settings["lpips"])
    return {
        "balance": metrics.balance(steps),
        "unevenness": metrics.unevenness(steps),
        "crispness": metrics.crispness(still),
    }


def measure_film(
    context: Context, method: Method | None, result: Tensor, content: Tensor, styles: Styles
) -> dict[str, float]:
    """A clip that another tool made has no `method` to morph a still with, and so no pacing."""
    net = context.settings["lpips"]
    pacing = measure_pacing(context, method, content, styles) if method else {}
    steps = metrics.path_steps(result, net)
    distances = lpips(result, content, net)
    own_grams = fast_grams(result)
    end_grams = [layer[ENDS] for layer in own_grams]
    return {
        "lpips": float(distances.mean()),
        "similarity": metrics.frame_similarity(result, context.settings["embedding"]),
        "ppl": float(steps.sum()),
        "pdv": float(steps.std()),
        "style_loss": metrics.style_loss(own_grams, styles.grams),
        **pacing,
        "end_lpips": float(distances[ENDS].mean()),
        "end_gram": float(gram_distance(end_grams, styles.grams).mean()),
        "warp": metrics.warp_error(result, content),
    }


TABLES = {
    # PixelShuffler's Table 1.
    "shuffle": Table(SHUFFLE_ROWS, ON_A_BACKBONE, ("fid", "converge"), read_photo, measure_picture),
    # SOYO's Tables 1 and 2 and Figs. 7 and 8.
    "morph": Table(MORPH_ROWS, MORPH_ROWS, ("frames", "embedding"), read_clip, measure_film),
}
