"""Every option, with its default, range and help, written once. Importing this is instant."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, Self

MAX_SIZE = 16_384


def option(
    default: Any, help: str, kind: Any = None, choices: Sequence[str] = (), within: Any = None
) -> Any:
    """`kind` is what the flag takes, where the default does not say; `within` is (least, most)."""
    metadata = {"help": help, "kind": kind or type(default), "choices": choices, "within": within}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Options:
    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        known = [f.name for f in fields(cls)]
        for name in sorted(given.keys() - known):
            hint = ", ".join(get_close_matches(name, known) or known)
            raise TypeError(f"unknown option {name!r}; did you mean: {hint}")
        return cls(**given)

    def __post_init__(self) -> None:
        for f in fields(self):
            value, flag = getattr(self, f.name), "--" + f.name.replace("_", "-")
            kind, choices, within = (f.metadata[key] for key in ("kind", "choices", "within"))
            if (value is None and f.default is None) or (f.name == "loss" and callable(value)):
                continue
            if choices and value not in choices:
                raise ValueError(f"{flag} must be one of {', '.join(choices)}, not {value!r}")
            if kind is bool and value not in (True, False):
                raise ValueError(f"{flag} must be True or False, not {value!r}")
            number, noun = (Integral, "whole number") if kind is int else (Real, "number")
            if within and not (isinstance(value, number) and within[0] <= value <= within[1]):
                span = "from {} to {}".format(*within)
                raise ValueError(f"{flag} must be a {noun} {span}, not {value!r}")


@dataclass(frozen=True)
class Common(Options):
    seed: int = option(0, "The same seed gives the same picture.", within=(0, 2**32 - 1))
    device: Any = option("auto", "auto, cpu, mps, cuda or cuda:N.")
    progress: bool = option(True, "Show progress and the time left.")


@dataclass(frozen=True)
class Stylising(Common):
    mask: Any = option(None, "An image that is white where the style should go.", str)
    force: bool = option(False, "Replace an existing output.")


@dataclass(frozen=True)
class ShuffleOptions(Stylising):
    method: str = option(
        "patch",
        "patch moves strokes; sort is a true permutation; deform is the paper's method.",
        choices=("patch", "sort", "deform"),
    )
    loss: Any = option(
        "mi",
        "What deform minimises. With sort and patch, any but mi adds a polish under that loss.",
        choices=("mi", "mi+lpips", "mi+style"),
    )
    size: int | None = option(
        None, "Shorter side. Default: the photo's; at most 512 for deform.", int, (), (1, MAX_SIZE)
    )
    steps: int | None = option(
        None, "Gradient steps. Default: deform stops once converged.", int, within=(1, 10**6)
    )
    strength: float | None = option(
        None, "For patch: 0 is a recoloured photo, 1 fully painted.", float, within=(0, 1)
    )
    feedback: bool = option(True, "For deform: warp the last result, as the authors' code does.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strength is not None and self.method != "patch":
            raise ValueError(f"--strength is for --method patch, not {self.method}")


@dataclass(frozen=True)
class Recipe:
    """How a backbone is steered. These defaults are the paper's."""

    steps: int = 50
    pacing: str = "asdm"
    blend: str = "keys"
    strength: float = 0.5
    gamma: float = 1.0
    temperature: float = 1.0
    injection: bool = True
    layers: int = 5
    cross_frame: bool = True
    adain: bool = True
    adain_until: int = 400
    asdm_lambda: float = 5.0
    skip_first: bool = False  # Spend no step on t = 1.
    repeat_edges: bool = False  # Hide from the UNet where in the picture it is.
    grain: float = 0.0
    brush: str | None = None  # None is one pass at the frames' own size.
    keep_colours: bool = False
    steady: bool = False


PAPER = Recipe()
DEFAULTS = {
    "pocket": Recipe(
        steps=1,
        skip_first=True,
        pacing="even",
        blend="outputs",
        cross_frame=False,
        temperature=1.2,
        repeat_edges=True,
        grain=0.055,
        brush="medium",
        steady=True,
    ),
    "sd": Recipe(pacing="even"),  # Nothing that alters a frame has been measured on its weights.
}
SIZE = {"pocket": 256, "sd": 512}
WINDOW = {"pocket": 8, "sd": 12}


@dataclass(frozen=True)
class Brush:
    sides: tuple[int, ...]  # Its canvases, coarse to fine, each as a square of equal area.
    touch: float = 1.0  # Multiplies the strength.
    detail: float = 1.0  # How much of the source's finer detail each later coat starts with.
    cover: float = 0.6  # How much of the earlier coats it starts with where the source is busy.


BRUSHES = {
    "fine": Brush((512,), touch=0.88),
    "medium": Brush((256, 512)),
    "broad": Brush((144, 272, 512), detail=0.6, cover=1.0),
}


@dataclass(frozen=True)
class Diffusing(Stylising):
    """What `paint` and `morph` share. Whatever is left as None comes from the preset's Recipe."""

    brush: str | None = option(
        None, "The size of the strokes. Default: medium on pocket.", str, tuple(BRUSHES)
    )
    strength: float | None = option(None, "0 is the source; 0.5 is usual.", float, (), (0, 1))
    keep_colours: bool = option(False, "Take the strokes, and keep the source's colours.")
    model: str | os.PathLike[str] = option(
        "auto", "pocket, sd15, a hub id or a folder. auto is pocket, but see morph's --preset."
    )
    precision: str = option(
        "auto", "The UNet's number format.", choices=("auto", "float32", "float16", "bfloat16")
    )

    def applied_to(self, preset: Recipe) -> Recipe:
        chosen = {f.name: getattr(self, f.name, None) for f in fields(Recipe)}
        return replace(preset, **{name: v for name, v in chosen.items() if v is not None})


@dataclass(frozen=True)
class PaintOptions(Diffusing):
    size: int | None = option(None, "Shorter side. Default: the photo's.", int, (), (1, MAX_SIZE))

    def recipe(self, family: str) -> Recipe:
        preset = DEFAULTS[family]
        return self.applied_to(replace(preset, brush=preset.brush or "fine"))


@dataclass(frozen=True)
class MorphOptions(Diffusing):
    preset: str = option(
        "default",
        "Our best, or SOYO as published, for which --model auto is sd15 on a CUDA card with room.",
        choices=("default", "paper"),
    )
    at: Sequence[float] | None = option(
        None, "The second at which each style is pure. Default: evenly spread.", list[float]
    )
    size: int | None = option(
        None, "Shorter side. Default: at most 256 (pocket) or 512.", int, within=(1, 2160)
    )
    frames: int | None = option(
        None, "Take the first N frames, or make N of a still.", int, within=(1, 2_000_000)
    )
    window: int | None = option(None, "Frames computed together.", int, within=(1, 10**6))
    pacing: str | None = option(None, "How alpha rises.", str, ("even", "asdm", "linear"))
    steps: int | None = option(None, "DDIM steps each way.", int, within=(1, 500))
    blend: str | None = option(None, "What two styles blend in.", str, ("keys", "outputs"))
    gamma: float | None = option(None, "The source's share of the queries.", float, (), (0, 1))
    temperature: float | None = option(None, "Above 1 sharpens attention.", float, (), (0.1, 10))
    injection: bool | None = option(None, "Inject queries, keys and values.", bool)
    layers: int | None = option(None, "How many decoder layers to inject.", int, (), (1, 16))
    cross_frame: bool | None = option(None, "Let frames attend to their neighbours.", bool)
    adain: bool | None = option(None, "Apply dual-style AdaIN.", bool)
    adain_until: int | None = option(None, "t_A: AdaIN's last timestep.", int, (), (0, 1000))
    asdm_lambda: float | None = option(None, "How hard ASDM corrects.", float, (), (0, 1000))
    grain: float | None = option(None, "Noise for strokes to grow from.", float, (), (0, 0.2))
    steady: bool | None = option(None, "Keep still parts and blank frames quiet.", bool)

    def recipe(self, family: str) -> Recipe:
        recipe = self.applied_to(PAPER if self.preset == "paper" else DEFAULTS[family])
        if recipe.steps == 1 and not recipe.skip_first:
            raise ValueError("--steps must be at least 2 with the paper's schedule")
        return recipe


@dataclass(frozen=True)
class BenchOptions(Common):
    """Whatever is left as None comes from the profile."""

    profile: str = option("quick", "A trial, or the paper's protocol.", choices=("quick", "paper"))
    methods: Any = option(None, "Rows to run, separated by commas.", str)
    data: Any = option(None, "samples, paper (downloaded) or a folder.", str)
    subset: Any = option(None, "all; 5x4 for 5 contents by 4 styles; or 40 for 40 pairs.", str)
    size: int | None = option(None, "The side of the square images.", int, within=(32, 2048))
    steps: int | None = option(None, "Steps of the papers' methods.", int, within=(2, 10**5))
    frames: int | None = option(None, "Frames of each clip.", int, within=(3, 1000))
    model: Any = option(None, "The diffusion backbone, as for morph.", str)
    networks: str | None = option(None, "The set that measures.", str, ("light", "paper"))
    lpips: str | None = option(None, "Overrides the set's LPIPS trunk.", str, ("vgg", "alex"))
    fid: str | None = option(
        None, "Overrides the set's Inception.", str, ("imagenet", "pytorch-fid", "art")
    )
    weights: Any = option(None, "A folder of weights to use before downloading any.", str)
    output: Any = option("runs", "The folder for rows, pictures and the report.")
