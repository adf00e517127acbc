"""List, name and hash the photos and paintings of a job that has many."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from stylelab.media import images
from stylelab.media.clips import picture_files
from stylelab.media.images import ImageSource
from stylelab.runtime import digest

LONGEST_STEM = 110  # Bytes. Two must fit in one file name.


@dataclass(eq=False)
class Input:
    name: str
    source: Any
    hash: str
    is_bad: bool = False


class Pair(NamedTuple):
    name: str
    photo: Input
    style: Input
    stamp: str  # A hash of all that its picture depends on.


def is_folder(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()


def listed(sources: Any) -> list[ImageSource]:
    """One picture, a folder of them, or a list of either, as a list of pictures."""
    if images.is_several(sources):
        found = [picture for source in sources for picture in listed(source)]
    elif is_folder(sources):
        found = [*picture_files(Path(sources).expanduser())]
    else:
        return [sources]
    if not found:
        where = sources if is_folder(sources) else "the list"
        raise ValueError(f"{where}: holds no images")
    return found


def hash_of(source: Any) -> str:
    """Of an input's content, with no file decoded."""
    if isinstance(source, list | tuple):
        return digest(*map(hash_of, source))
    if isinstance(source, Image.Image):
        return digest(source.size, images.read_image(source))
    with suppress(TypeError, OSError):  # A file's fault is reported when it is read.
        source = Path(source).expanduser().read_bytes()
    return digest(source)


def distinct(stems: Iterable[str]) -> list[str]:
    """Namesakes, as those of a.heic and a.jpg are, get -2, -3 and so on."""
    names, taken = [], Counter[str]()
    for stem in stems:
        name = stem
        while taken[name.casefold()]:  # Most disks take A and a for the same name.
            taken[stem.casefold()] += 1
            name = f"{stem}-{taken[stem.casefold()]}"
        taken[name.casefold()] += 1
        names.append(name)
    return names


def named(sources: Sequence[ImageSource], longest: int = LONGEST_STEM) -> list[Input]:
    """Each by its file's stem, or else its number."""
    stems = []
    for number, source in enumerate(sources, 1):
        stem = Path(source).stem if isinstance(source, str | os.PathLike) else str(number)
        stems.append(os.fsencode(stem)[:longest].decode(errors="ignore"))
    return list(map(Input, distinct(stems), sources, map(hash_of, sources)))


def mixture(styles: Sequence[ImageSource]) -> Input:
    parts = named(styles, LONGEST_STEM // len(styles))
    name = "+".join(part.name for part in parts)
    return Input(name, styles, digest(*(part.hash for part in parts)))


def every_pair(photos: list[Input], styles: list[Input], settings: str) -> Iterator[Pair]:
    """One style after another."""
    pairs = list(product(styles, photos))
    names = distinct(f"{photo.name}__{style.name}" for style, photo in pairs)
    for name, (style, photo) in zip(names, pairs, strict=True):
        yield Pair(name, photo, style, digest(settings, photo.hash, style.hash))
