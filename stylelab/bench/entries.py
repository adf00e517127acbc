"""What competes in a run: our methods, the user's functions, and other tools' results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor

from stylelab.api.result import MorphResult, Picture
from stylelab.bench.context import Context
from stylelab.bench.datasets import VIDEOS, Pair, repeated
from stylelab.bench.records import BUILT_IN, FILES, FUNCTION
from stylelab.bench.rows import MORPH_ROWS, SHUFFLE_ROWS, Method, length_of
from stylelab.media.clips import open_clip
from stylelab.media.images import SUFFIXES, load_image, one_or_several
from stylelab.options import option_name

METHODS = {"shuffle": SHUFFLE_ROWS, "morph": MORPH_ROWS}
SEPARATORS = ("__", "_stylized_")  # Between a content's name and a style's: ours, and StyleID's.


@dataclass
class Entry:
    name: str
    source: str
    method: Method | None = None
    folder: Path | None = None  # Of another tool's results, which take the place of a method.
    files: dict[Pair, Path] = field(default_factory=dict)  # The results in that folder.


def as_image(made: Any, name: str) -> Tensor:
    try:
        if not isinstance(made, Tensor | Image | Picture):
            raise ValueError(f"an image is a tensor or a PIL image, not {type(made).__name__}")
        return made.image if isinstance(made, Picture) else load_image(made)
    except ValueError as error:
        raise ValueError(f"{name} returned no usable image: {error}") from error


def call(function: Callable, context: Context, content: Tensor, styles: Tensor) -> Tensor:
    """Run a user's function with the run's seed, with gradients, and on copies of its inputs."""
    inputs = content[0], styles[0]
    if context.settings["table"] == "morph":
        content = content.expand(length_of(content), -1, -1, -1)  # A still becomes a clip.
        inputs = content, styles
    with torch.random.fork_rng([]), torch.enable_grad():
        torch.manual_seed(context.settings["seed"])
        made = function(*map(torch.clone, inputs))
    frames = made.frames if isinstance(made, MorphResult) else one_or_several(made)
    images = [as_image(frame, function.__name__) for frame in frames]
    shapes = {tuple(image.shape) for image in images}
    if len(images) != len(content) or shapes != {content.shape[1:]}:
        given = f"{function.__name__} returned {len(images)} image(s) of {sorted(shapes)}"
        raise ValueError(f"{given}; it must be {len(content)} of shape {tuple(content.shape[1:])}")
    return torch.stack(images).to(content.device)


def method_entry(table: str, method: Any) -> Entry:
    if not callable(method):
        if method not in METHODS[table]:
            raise ValueError(f"no row is called {method}; there are {', '.join(METHODS[table])}")
        return Entry(method, BUILT_IN, METHODS[table][method])
    if not hasattr(method, "__name__"):
        kind = type(method).__name__
        raise ValueError(f"a row is named by its __name__, and a {kind} has none; wrap it in a def")
    return Entry(method.__name__, FUNCTION, partial(call, method))


def split_name(text: object) -> tuple[str, str]:
    name, _, folder = str(text).partition("=")
    if not name.strip() or not folder:
        raise ValueError(f"{option_name('results')} takes NAME=FOLDER, not {text!r}")
    return name.strip(), folder


def folder_entry(name: str, folder: str | Path) -> Entry:
    if not (path := Path(folder).expanduser()).is_dir():
        raise FileNotFoundError(f"{path}: no such folder of results for {name}")
    return Entry(str(name), FILES, folder=path)


def entries_for(table: str, methods: Any, results: Any) -> list[Entry]:
    """`methods` are names and functions. `results` is "NAME=FOLDER", a list or a dictionary."""
    if methods is None:
        methods = [] if results else METHODS[table]
    elif isinstance(methods, str):
        methods = [name.strip() for name in methods.split(",")]
    elif callable(methods):
        methods = [methods]
    entries = [method_entry(table, method) for method in dict.fromkeys(methods)]
    if isinstance(results, Mapping):
        entries += [folder_entry(name, folder) for name, folder in results.items()]
    else:
        entries += [folder_entry(*split_name(text)) for text in one_or_several(results)]
    if not entries:
        raise ValueError(f"{option_name('methods')} is empty; name at least one row")
    if name := repeated(entry.name for entry in entries):
        raise ValueError(f"two rows are called {name}; rename one")
    return entries


def frames_in(path: Path) -> int:
    clip = open_clip(path)
    return 1 if clip.still else len(clip)


def find_results(folder: Path, pairs: list[Pair], frames: int) -> dict[Pair, Path]:
    """The picture or clip that another tool made for each pair, of at most so many frames."""
    names = {pair.stem(separator): pair for pair in pairs for separator in SEPARATORS}
    files: dict[Pair, Path] = {}
    for path in sorted(folder.iterdir()):
        pair = names.get(path.name if path.is_dir() else path.stem)
        if pair and (path.is_dir() or path.suffix.lower() in SUFFIXES + VIDEOS):
            if pair in files:
                raise ValueError(f"{files[pair]} and {path.name} are for the same case; move one")
            files[pair] = path
    if missing := [pair.stem() for pair in pairs if pair not in files]:
        lack = f"{folder}: lacks {len(missing)} of {len(pairs)} results"
        forms = " or ".join(map(pairs[0].stem, SEPARATORS))
        raise FileNotFoundError(f"{lack}, each named like {forms}: {', '.join(missing)}")
    source_frames = cache(frames_in)
    for pair, path in files.items():
        wanted = min(frames, source_frames(pair.content))
        if (count := frames_in(path)) != wanted:  # A longer clip's start is half a transition.
            raise ValueError(f"{path}: has {count} frame(s), and this run scores {wanted}")
    return files
