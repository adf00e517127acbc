"""Find the pictures or clips that another tool made, one for each case."""

import os
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from stylelab.bench.datasets import VIDEOS, Pair
from stylelab.media.clips import open_clip
from stylelab.media.images import SUFFIXES
from stylelab.options import option_name

JOINTS = ("__", "_stylized_")  # Between the content's name and the style's: ours, and StyleID's.


def named_folder(text: object) -> tuple[str, str]:
    name, _, folder = str(text).partition("=")
    if not name.strip() or not folder:
        raise ValueError(f"{option_name('results')} takes NAME=FOLDER, not {text!r}")
    return name.strip(), folder


def named_folders(given: Any) -> list[tuple[str, Path]]:
    """From "NAME=FOLDER", a list of those, or a dictionary."""
    if isinstance(given, Mapping):
        named = [(str(name), os.fspath(folder)) for name, folder in given.items()]
    else:
        texts = given if isinstance(given, list | tuple) else [given]
        named = [named_folder(text) for text in texts]
    folders = [(name, Path(folder).expanduser()) for name, folder in named]
    for name, folder in folders:
        if not folder.is_dir():
            raise FileNotFoundError(f"{folder}: no such folder of results for {name}")
    return folders


def by_stem(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            found[path.name].append(path)
        elif path.suffix.lower() in SUFFIXES + VIDEOS:
            found[path.stem].append(path)
    return found


def frames_in(path: Path) -> int:
    clip = open_clip(path)
    return 1 if clip.still else len(clip)


def check_lengths(files: dict[Pair, Path], most: int) -> None:
    """The start of a longer clip would hold only a part of its transition."""
    source_frames = cache(frames_in)
    for pair, path in files.items():
        wanted = min(most, source_frames(pair.content))
        if (count := frames_in(path)) != wanted:
            raise ValueError(f"{path}: has {count} frame(s), and this run scores {wanted}")


def find_results(folder: Path, pairs: list[Pair], frames: int) -> dict[Pair, Path]:
    stems = by_stem(folder)
    files, missing = {}, []
    for pair in pairs:
        found = [path for joint in JOINTS for path in stems.get(pair.stem(joint), ())]
        if len(found) > 1:
            raise ValueError(f"{found[0]} and {found[1].name} are for the same case; move one")
        if found:
            files[pair] = found[0]
        else:
            missing.append(pair.stem())
    if missing:
        raise FileNotFoundError(
            f"{folder}: lacks {len(missing)} of {len(pairs)} results, each named like "
            f"{' or '.join(pairs[0].stem(joint) for joint in JOINTS)}: {', '.join(missing)}"
        )
    check_lengths(files, frames)
    return files
