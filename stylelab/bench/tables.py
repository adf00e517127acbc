"""The rows of each table: how a method makes its result, and how the result is measured."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stylelab.api.paint import paint
from stylelab.api.shuffle import shuffle
from stylelab.bench import metrics
from stylelab.bench.baselines import dual_efdm, styleid
from stylelab.bench.datasets import square
from stylelab.beyond.coats import Easel
from stylelab.film.job import Job
from stylelab.film.resume import Checkpoints, digest
from stylelab.film.timeline import linear_positions
from stylelab.media.clips import open_clip, read_frames
from stylelab.models.backbone import Backbone, load_backbone
from stylelab.models.features import gram_distance, grams, lpips
from stylelab.models.schedule import CLEAN
from stylelab.ops.resize import cover
from stylelab.options import PAPER, Recipe
from stylelab.runtime import clock, mixed_precision
from stylelab.soyo.adain import dual_adain
from stylelab.soyo.pipeline import Inversion, invert, pair_weights

SHUFFLES = {
    "deform": ("deform", "mi"),
    "deform+lpips": ("deform", "mi+lpips"),
    "deform+style": ("deform", "mi+style"),
    "sort": ("sort", "mi"),
    "patch": ("patch", "mi"),
    "patch+lpips": ("patch", "mi+lpips"),
    "patch+style": ("patch", "mi+style"),
}
PAINTS = {"paint": None, "paint-fine": "fine", "paint-broad": "broad"}  # Their brushes.
SOYO: dict[str, dict[str, Any]] = {  # Changes to the paper's recipe.
    "soyo": {},
    "no-attention": {"injection": False, "cross_frame": False},
    "no-adain": {"adain": False},
    "no-asdm": {"pacing": "linear"},
    **{f"t_A={t}": {"adain_until": t} for t in (0, 200, 600, 800)},
    **{f"lambda={n}": {"asdm_lambda": n} for n in (10, 20)},
}
OURS: dict[str, dict[str, Any]] = {"ours": {}, "ours-keys": {"blend": "keys"}}
LATENT = {"latent-adain": dual_adain, "latent-efdm": dual_efdm}
STILL_FRAMES = 17


def fast_grams(images: Tensor) -> list[Tensor]:
    with mixed_precision(images.device):
        return grams(images)


class SharedInversions:
    """Inverts each clip and style once. A row that reuses one is still charged for its time."""

    def __init__(self) -> None:
        self.known: dict[str, tuple[Inversion, float]] = {}
        self.saved_seconds = 0.0

    def __call__(self, model: Backbone, images: Tensor, recipe: Recipe, video: bool = False) -> Any:
        video = video and recipe.cross_frame and len(images) > 1
        if (key := digest(images, recipe.steps, video)) in self.known:
            self.known[key] = self.known.pop(key)
            self.saved_seconds += self.known[key][1]
        else:
            start, records = clock(model.device), Recipe(recipe.steps, layers=6)  # StyleID's six.
            self.known[key] = invert(model, images, records, video), clock(model.device) - start
        while len(self.known) > (
            10 if model.family.name == "sd" else 100
        ):  # SD's are 0.6 GB an image.
            del self.known[next(iter(self.known))]
        return self.known[key][0]

    def forget_clips(self) -> None:
        self.known = {k: v for k, v in self.known.items() if len(v[0].latents[CLEAN]) == 1}


class ShuffleTable:
    """PixelShuffler's Table 1."""

    methods = (*SHUFFLES, *PAINTS, "styleid", "content", "style")

    def __init__(self, settings: dict[str, Any], device: torch.device) -> None:
        self.settings, self.device, self.invert = settings, device, SharedInversions()
        self.load_style = lru_cache(64)(self.load_style)  # type: ignore[method-assign]

    @property
    def model(self) -> Backbone:
        return load_backbone(self.settings["model"], self.device)

    def load_content(self, path: Path) -> Tensor:
        return square(path, self.settings["size"])[None].to(self.device)

    def load_style(self, paths: tuple[Path, ...]) -> tuple[Tensor, list[Tensor]]:
        images = torch.stack([square(path, self.settings["size"]) for path in paths])
        return images.to(self.device), fast_grams(images.to(self.device))

    def make(self, method: str, content: Tensor, style: Tensor) -> Tensor:
        steps = self.settings["steps"]
        if method in ("content", "style"):
            return content if method == "content" else style
        if method == "styleid":
            steps = min(steps, PAPER.steps)
            return styleid(self.model, self.invert, content, style, style.new_ones(1, 1), steps)
        if method in PAINTS:
            how = {key: self.settings[key] for key in ("model", "seed")}
            how |= {"brush": PAINTS[method], "device": self.device, "progress": False}
            return paint(content[0], style[0], **how).image[None].to(self.device)
        name, loss = SHUFFLES[method]
        options = {"seed": self.settings["seed"], "steps": steps if name == "deform" else None}
        result = shuffle(
            content[0],
            style[0],
            method=name,
            loss=loss,
            device=self.device,
            progress=False,
            **options,
        )
        return result.image[None].to(self.device)

    def measure(
        self, method: str, result: Tensor, content: Tensor, style: Tensor, wanted: list[Tensor]
    ) -> dict[str, float]:
        return {
            "lpips": float(lpips(result, content, self.settings["lpips"])),
            "gram": float(gram_distance(fast_grams(result), wanted)),
            "marks": metrics.mark_distance(result, style),
        }


class MorphTable(ShuffleTable):
    """SOYO's Tables 1 and 2 and Figs. 7 and 8."""

    methods = (*SOYO, "styleid", *LATENT, "crossfade", *OURS)

    def load_content(self, path: Path) -> Tensor:
        self.invert.forget_clips()
        size = self.settings["size"]
        frames = read_frames(path, size, self.settings["frames"])
        return torch.stack([cover(frame, (size, size)) for frame in frames]).to(self.device)

    def morph(self, frames: Tensor, count: int, styles: Tensor, recipe: Recipe) -> Tensor:
        clip = open_clip(frames.cpu().squeeze(0), frames=count)
        # Only the paper's schedule is shared; a brush's inversions are quick, and its own.
        easel = Easel(self.model, recipe, invert if recipe.brush else self.invert)
        job = Job(easel, clip, [*styles], count, None, Checkpoints(None), self.settings["seed"])
        linear = linear_positions(clip.times[:-1], len(styles), None)
        return torch.stack(list(job.frames(job.paced(linear), linear))).to(self.device)

    def make(self, method: str, content: Tensor, style: Tensor) -> Tensor:
        """A lone frame becomes the animation on which pacing is measured."""
        model, count = self.model, len(content) if len(content) > 1 else STILL_FRAMES
        paper = replace(PAPER, steps=self.settings["steps"])
        alphas = torch.linspace(0, 1, count, device=self.device)
        if method in LATENT:
            z = model.encode(content).expand(count, -1, -1, -1)
            return model.decode(LATENT[method](z, model.encode(style), pair_weights(alphas)))
        if method == "styleid":
            return styleid(model, self.invert, content, style, pair_weights(alphas), paper.steps)
        if method == "crossfade":
            first, second = (self.morph(content, len(content), x[None], paper) for x in style)
            return torch.lerp(first, second, alphas[:, None, None, None])
        base = model.family.recipe if method in OURS else paper
        return self.morph(content, count, style, replace(base, **(SOYO | OURS)[method]))

    def measure(
        self, method: str, result: Tensor, content: Tensor, style: Tensor, wanted: list[Tensor]
    ) -> dict[str, float]:
        net, ours = self.settings["lpips"], fast_grams(result)
        still = self.make(method, content[:1], style)
        steps, still_steps = metrics.path_steps(result, net), metrics.path_steps(still, net)
        distances = lpips(result, content, net)
        return {
            "lpips": float(distances.mean()),
            "similarity": metrics.frame_similarity(result, self.settings["embedding"]),
            "ppl": float(steps.sum()),
            "pdv": float(steps.std()),
            "style_loss": metrics.style_loss(ours, wanted),
            "balance": metrics.balance(still_steps),
            "unevenness": metrics.unevenness(still_steps),
            "crispness": metrics.crispness(still),
            "end_lpips": float(distances[[0, -1]].mean()),
            "end_gram": float(gram_distance([g[[0, -1]] for g in ours], wanted).mean()),
        }


TABLES = {"shuffle": ShuffleTable, "morph": MorphTable}
