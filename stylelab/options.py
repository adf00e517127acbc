"""Every option, with its default, range and help, written once. Importing this is instant."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import Field, dataclass, field, fields, replace
from difflib import get_close_matches
from numbers import Integral, Real
from types import UnionType
from typing import Any, Self, get_args

MAX_SIZE = 16_384
MAX_DIFFUSION_STEPS = 500  # With more, evenly spaced timesteps would stop short of pure noise.

DEFORM_SIZE = 512  # The largest shorter side that `deform` takes unasked.
DEFORM_STEPS = 1000  # It stops here if it has not converged.
PATCH_STRENGTH = 0.37  # Gentle enough to keep faces and lettering.
POLISH_STEPS = 11  # Gradient steps after `sort` or `patch`, under any loss but plain MI.
POLISHED_STRENGTH = 0.24  # An mi+style polish adds texture, so `patch` then starts with less.
GENTLEST = 0.25  # The least strength the model knows. Below it, the result fades to the source.
STILL_FRAMES = 48  # How many frames `morph` makes of a still.
LARGEST_FILM = 1080  # The largest shorter side that `morph` makes unasked.

USER_ERRORS = (OSError, ValueError, MemoryError, FloatingPointError)  # Each is one whole sentence.
ON_COMMAND_LINE = ContextVar("on_command_line", default=False)


def option_name(name: str, value: object = None) -> str:
    """An option as the user would type it, for a message: `force=True`, or `--force`."""
    if not ON_COMMAND_LINE.get():
        return f"`{name}`" if value is None else f"{name}={value!r}"
    flag = "--" + name.replace("_", "-")
    return flag if value is None or value is True else f"{flag} {value}"


def option(default: Any, help: str, allowed: tuple = ()) -> Any:
    """A field for one flag. `allowed` is the choices of a word, or a number's least and most."""
    return field(default=default, metadata={"help": help, "allowed": allowed})


def type_of(option: Field) -> Any:
    """What the flag takes: the first type in the annotation, or text for `Any`."""
    first = get_args(option.type)[0] if isinstance(option.type, UnionType) else option.type
    return str if first is Any else first


def check(option: Field, value: Any) -> None:
    name, kind, allowed = option_name(option.name), type_of(option), option.metadata["allowed"]
    if kind is bool and value not in (True, False):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    if kind is str and allowed and value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
    if kind in (int, float):
        least, most = allowed
        number, noun = (Integral, "whole number") if kind is int else (Real, "number")
        if not (isinstance(value, number) and least <= value <= most):
            raise ValueError(f"{name} must be a {noun} from {least} to {most}, not {value!r}")


@dataclass(frozen=True)
class Options:
    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        known = [option.name for option in fields(cls)]
        for name in sorted(given.keys() - known):
            hint = ", ".join(get_close_matches(name, known) or known)
            raise TypeError(f"unknown option {name!r}; did you mean: {hint}")
        return cls(**given)

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            unset = value is None and option.default is None
            own_loss = option.name == "loss" and callable(value)
            if option.metadata and not unset and not own_loss:
                check(option, value)


@dataclass(frozen=True)
class Common(Options):
    seed: int = option(0, "The same seed gives the same picture.", (0, 2**32 - 1))
    device: Any = option("auto", "auto, cpu, mps, cuda or cuda:N.")
    progress: bool = option(True, "Show progress and the time left.")


@dataclass(frozen=True)
class Stylising(Common):
    mask: Any = option(None, "An image that is white where the style should go.")
    force: bool = option(False, "Replace an existing output.")


@dataclass(frozen=True)
class ShuffleOptions(Stylising):
    method: str = option(
        "patch",
        "patch moves strokes; sort is a true permutation; deform is the paper's method.",
        ("patch", "sort", "deform"),
    )
    loss: Any = option(
        "mi",
        "What deform minimises. With sort and patch, any but mi adds a polish under that loss.",
        ("mi", "mi+lpips", "mi+style"),
    )
    size: int | None = option(
        None, f"Shorter side. Default: the photo's; up to {DEFORM_SIZE} for deform.", (1, MAX_SIZE)
    )
    steps: int | None = option(None, "Gradient steps. Default: until converged.", (1, 10**6))
    strength: float | None = option(None, "For patch: 0 recolours, 1 paints in full.", (0, 1))
    feedback: bool | None = option(None, "For deform: warp the last result. Default: on.")

    def __post_init__(self) -> None:
        super().__post_init__()
        patch, deform = option_name("method", "patch"), option_name("method", "deform")
        if self.strength is not None and self.method != "patch":
            raise ValueError(f"{option_name('strength')} is for {patch}, not {self.method}")
        if self.feedback is not None and self.method != "deform":
            raise ValueError(f"{option_name('feedback')} is for {deform}, not {self.method}")
        if self.steps is not None and not self.takes_steps:
            polish = option_name("loss", "mi+style")
            raise ValueError(f"{option_name('steps')} is for {deform}, or a polish like {polish}")

    @property
    def takes_steps(self) -> bool:
        return self.method == "deform" or self.loss != "mi"


@dataclass(frozen=True)
class Recipe:
    """How a backbone is steered. These defaults are the paper's."""

    steps: int = 50
    pacing: str = "asdm"
    blend: str = "keys"
    strength: float = 0.5
    gamma: float | None = 1.0  # None is 0 in a single step, and else 1.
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
    every_scale: bool = False  # Even one that is finer than the picture can show.
    match_colours: float = 0.0
    keys: int | None = None  # The most tokens that a query attends to.
    policy: Callable | None = None  # The user's own, for the injected layers.
    keep_colours: bool = False
    steady: bool = False  # Paint key frames, and move their paint with the scene.
    footage: bool = False  # Keep the clip's own size, its black bars and its fades.

    @property
    def injected(self) -> int:
        return self.layers if self.injection else 0

    @property
    def single_step(self) -> bool:
        return self.steps == 1 and self.skip_first

    @property
    def overlap(self) -> int:
        """Frames that a window borrows on each side, for cross-frame attention."""
        return int(self.cross_frame)


PAPER = Recipe()


@dataclass(frozen=True)
class Family:
    """Everything that depends on the kind of backbone."""

    name: str
    recipe: Recipe  # The default preset.
    size: int  # The shorter side at which it paints a frame when it has no brush.
    window: int  # Frames computed together.
    working_bytes: int  # For each pixel of a window, in float32, while the UNet runs.
    recorded_bytes: int  # The same for what each step of inversion records.
    codec_bytes: int  # For each pixel of the one frame that is being decoded.
    spare_bytes: float  # What a card keeps free to work in. Records that would use it go elsewhere.


POCKET = Family(
    "pocket",
    Recipe(
        steps=1,
        skip_first=True,
        pacing="even",
        blend="outputs",
        cross_frame=False,
        gamma=None,
        temperature=1.45,
        match_colours=0.5,
        keys=1024,
        repeat_edges=True,
        grain=0.055,
        brush="medium",
        steady=True,
        footage=True,
    ),
    size=256,
    window=8,
    working_bytes=600,
    recorded_bytes=30,
    codec_bytes=50,
    spare_bytes=1.5e9,
)
STABLE_DIFFUSION = Family(
    "sd",
    # Nothing that alters how a frame is painted has been measured on its weights.
    Recipe(pacing="even", every_scale=True, footage=True),
    size=512,
    window=12,
    working_bytes=900,
    recorded_bytes=80,
    codec_bytes=5600,
    spare_bytes=5e9,
)


@dataclass(frozen=True)
class Brush:
    sides: tuple[int, ...]  # Its resolutions, coarse to fine, each as a square of equal area.
    grain: float = 1.0  # Multiplies the grain of its first scale.
    detail: float = 1.25  # How much of the source's finer detail each finer scale starts with.


BRUSHES = {
    "fine": Brush((512,), grain=1.3),
    "medium": Brush((256, 512)),
    "broad": Brush((144, 272, 512), detail=0.6),
}


@dataclass(frozen=True)
class Diffusing(Stylising):
    """What `paint` and `morph` share. Whatever is left as None comes from the preset's Recipe."""

    brush: str | None = option(None, "Stroke size. Default: medium on pocket.", tuple(BRUSHES))
    strength: float | None = option(None, "0 is the source; 0.5 is usual.", (0, 1))
    keep_colours: bool = option(False, "Take the strokes, and keep the source's colours.")
    match_colours: float | None = option(
        None, "1 insists on the painting's nearest colours. Default: 0.5 on pocket.", (0, 1)
    )
    policy: Callable | None = None  # It is a function, so it has no flag.
    model: str | os.PathLike[str] = option(
        "auto", "pocket, sd15, a hub id or a folder. auto is pocket, but see morph's --preset."
    )
    precision: str = option("auto", "The UNet's dtype.", ("auto", "float32", "float16", "bfloat16"))

    def applied_to(self, preset: Recipe) -> Recipe:
        controls = {field.name: getattr(self, field.name, None) for field in fields(Recipe)}
        chosen = {name: value for name, value in controls.items() if value is not None}
        return replace(preset, **chosen)


def share_or_mask(entry: Any) -> Any:
    try:
        share = float(entry)
    except (TypeError, ValueError, RuntimeError):
        return entry
    if not 0 <= share <= 10**6:
        raise ValueError(f"a share in {option_name('mix')} is from 0 to a million, not {entry}")
    return share


@dataclass(frozen=True)
class PaintOptions(Diffusing):
    size: int | None = option(None, "Shorter side. Default: the photo's.", (1, MAX_SIZE))
    mix: list[str] | None = option(None, "For each painting, a share or a mask: makes one picture.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mix is not None:
            object.__setattr__(self, "mix", [share_or_mask(entry) for entry in self.mix])
            if all(isinstance(entry, float) and entry == 0 for entry in self.mix):
                raise ValueError(f"{option_name('mix')} needs a share above 0")

    def recipe(self, family: Family) -> Recipe:
        preset = replace(family.recipe, blend="outputs", every_scale=True)
        return self.applied_to(replace(preset, brush=preset.brush or "fine"))


@dataclass(frozen=True)
class MorphOptions(Diffusing):
    preset: str = option(
        "default",
        "Our best, or SOYO as published, for which --model auto is sd15 on a CUDA card with room.",
        ("default", "paper"),
    )
    mask: Any = option(None, "An image, video or folder that is white where the style goes.")
    at: list[float] | None = option(None, "The second at which each style is pure.")
    size: int | None = option(
        None, f"Shorter side. Default: the source's, up to {LARGEST_FILM}.", (1, 2160)
    )
    frames: int | None = option(None, "The first N frames, or N made of a still.", (1, 2_000_000))
    window: int | None = option(None, "The most frames computed together.", (1, 10**6))
    pacing: str | None = option(None, "How alpha rises.", ("even", "asdm", "linear"))
    steps: int | None = option(None, "DDIM steps each way.", (1, MAX_DIFFUSION_STEPS))
    blend: str | None = option(None, "What two styles blend in.", ("keys", "outputs"))
    gamma: float | None = option(None, "The source's share of the queries.", (0, 1))
    temperature: float | None = option(None, "Above 1 sharpens attention.", (0.1, 10))
    injection: bool | None = option(None, "Inject queries, keys and values.")
    layers: int | None = option(None, "How many decoder layers to inject.", (1, 16))
    cross_frame: bool | None = option(None, "Let frames attend to their neighbours.")
    adain: bool | None = option(None, "Apply dual-style AdaIN.")
    adain_until: int | None = option(None, "t_A: AdaIN's last timestep.", (0, 1000))
    asdm_lambda: float | None = option(None, "How hard ASDM corrects.", (0, 1000))
    grain: float | None = option(None, "Noise for strokes to grow from.", (0, 0.2))
    steady: bool | None = option(None, "Follow motion. Default: on for pocket, but for the paper.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.at is not None:  # It may be an array or a tensor.
            object.__setattr__(self, "at", [float(second) for second in self.at])
        if self.steady and self.cross_frame:
            steady, cross = option_name("steady"), option_name("cross_frame")
            raise ValueError(f"{steady} paints frames singly, and {cross} together; choose one")

    def recipe(self, family: Family) -> Recipe:
        recipe = self.applied_to(PAPER if self.preset == "paper" else family.recipe)
        if self.cross_frame:
            recipe = replace(recipe, steady=False)
        if self.steady:
            recipe = replace(recipe, cross_frame=False)
        if recipe.steps == 1 and not recipe.skip_first:
            raise ValueError(f"{option_name('steps')} must be at least 2 with the paper's schedule")
        return recipe


@dataclass(frozen=True)
class CheckOptions(Options):
    model: Any = option("pocket", "pocket, sd15, a hub id or a folder.")
    device: Any = option(Common.device, "auto, cpu, mps, cuda or cuda:N.")
    output: Any = option("outputs/check", "The folder for the report and the contact sheet.")


@dataclass(frozen=True)
class BenchOptions(Common):
    """The flags of `bench`. Whatever is None comes from a profile in data/protocols.json."""

    profile: str = option("quick", "A trial, or the paper's protocol.", ("quick", "paper"))
    methods: Any = option(None, "Rows, with commas. Default: all, or none beside --results.")
    results: list[str] | None = option(None, "NAME=FOLDER: score another tool. Repeatable.")
    data: Any = option(None, "samples, paper (downloaded) or a folder.")
    subset: Any = option(None, "all; 5x4 for 5 contents by 4 styles; or 40 for 40 pairs.")
    size: int | None = option(None, "The side of the square images.", (32, 2048))
    steps: int | None = option(None, "Steps of the papers' methods.", (2, 10**5))
    converge: bool = option(False, "Run the deform rows until they converge, whatever --steps is.")
    frames: int | None = option(None, "Frames of each clip.", (3, 1000))
    model: Any = option(None, "The diffusion backbone, as for morph.")
    networks: str | None = option(None, "The set that measures.", ("light", "paper"))
    lpips: str | None = option(None, "Overrides the set's LPIPS trunk.", ("vgg", "alex"))
    fid: str | None = option(None, "Overrides its Inception.", ("imagenet", "pytorch-fid", "art"))
    weights: Any = option(None, "A folder of weights to use before downloading any.")
    output: Any = option("runs", "The folder for rows, pictures and the report.")
