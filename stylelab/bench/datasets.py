"""What each table runs on: the bundled samples, the papers' own data, or a folder."""

import json
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import cycle, product
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pooch
import torch
from torch import Tensor

from stylelab.media.clips import frame_files
from stylelab.media.files import writing
from stylelab.media.images import SUFFIXES, load_image
from stylelab.media.samples import DATA, samples
from stylelab.ops.resize import cover
from stylelab.options import option_name
from stylelab.soyo.asdm import style_signature

PROTOCOLS = json.loads((DATA / "protocols.json").read_text())
PAIRING_SIZE = 256  # At which styles are compared, to pair them.
VIDEOS = (".mp4", ".mov", ".mkv", ".webm", ".avi", ".gif")


@dataclass(frozen=True)
class Dataset:
    contents: list[Path]
    styles: list[tuple[Path, ...]]  # One painting a case for shuffle, two for morph.
    papers_own: bool = False


class Pair(NamedTuple):
    content: Path
    styles: tuple[Path, ...]

    def names(self) -> dict[str, str]:
        """As a row gives them."""
        style = " > ".join(path.stem for path in self.styles)
        return {"content": self.content.stem, "style": style}

    def stem(self, joint: str = "__") -> str:
        """As its result's file is named."""
        return self.content.stem + joint + "__".join(path.stem for path in self.styles)


def square(path: Path, size: int) -> Tensor:
    """Without its ICC profile, which StyleID's evaluation ignores."""
    return cover(load_image(path, size, profile=False), (size, size))


def fetch(url: str, checksum: str | None, path: Path) -> Path:
    try:
        pooch.retrieve(url, checksum, path.name, path.parent, progressbar=True)
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if isinstance(error, ValueError) else "no answer or no file"
        remedy = f"try again, or pass {option_name('data')}"
        raise OSError(f"could not download {url} ({cause}); {remedy}") from error
    return path


def unpack_clips(path: Path, clips: Sequence[str], folder: Path) -> None:
    """Only the last two parts of a member's name are used, and one must be a clip's, so a member
    cannot choose where it lands."""
    with zipfile.ZipFile(path) as archive:
        for member in map(PurePosixPath, archive.namelist()):
            is_frame = "JPEGImages" in member.parts and re.fullmatch(r"\d+\.jpg", member.name)
            target = folder / member.parent.name / member.name
            if is_frame and member.parent.name in clips and not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                with writing(target, force=True) as draft:
                    draft.write_bytes(archive.read(str(member)))


def download(table: str, sources: dict, root: Path) -> Path:
    for name, (url, checksum) in sources["files"].items():
        fetch(url, checksum, root / name)
    if table == "morph":
        unpack_clips(root / "davis.zip", sources["clips"], root / "clips")
    return root


def contrasting_pairs(styles: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Again and again, pair the two unpaired styles furthest apart by ASDM's distance."""
    signatures = style_signature(torch.stack([square(path, PAIRING_SIZE) for path in styles]))
    distances = torch.cdist(signatures, signatures).triu(1)
    pairs: list[tuple[Path, ...]] = []
    for _ in range(len(styles) // 2):
        first, second = divmod(int(distances.argmax()), len(styles))
        pairs.append((styles[first], styles[second]))
        distances[[first, second], :] = -1
        distances[:, [first, second]] = -1
    return pairs


def listing(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    found = [p for p in sorted(folder.glob("[!.]*")) if p.is_dir() or p.suffix.lower() in suffixes]
    if not found:
        raise FileNotFoundError(f"{folder}: nothing to run on; docs/benchmarks.md has the layout")
    return found


def checksum(path: Path) -> str:
    return "".join(pooch.file_hash(p) for p in (frame_files(path) if path.is_dir() else [path]))


def shuffle_data(root: Path) -> Dataset:
    contents = listing(root / "content", SUFFIXES)
    paintings = listing(root / "style", SUFFIXES)
    theirs = {checksum for _, checksum in PROTOCOLS["shuffle"]["files"].values()}
    ours = {pooch.file_hash(path) for path in contents + paintings}
    return Dataset(contents, [(path,) for path in paintings], ours == theirs)


def morph_data(root: Path) -> Dataset:
    clips = listing(root / "clips", VIDEOS)
    paintings = listing(root / "styles", SUFFIXES)
    if len(paintings) < 2:
        raise ValueError(f"{root / 'styles'}: a morph needs two paintings; add another")
    named = {path.stem: path for path in paintings}
    pairs = PROTOCOLS["morph"]["pairs"]
    if named.keys() != {name for pair in pairs for name in pair}:
        return Dataset(clips, contrasting_pairs(paintings))
    return Dataset(clips, [(named[first], named[second]) for first, second in pairs], True)


@cache  # Pairing the paintings takes seconds.
def sample_data(table: str) -> Dataset:
    paintings = list(samples("styles").values())
    if table == "shuffle":
        return Dataset(list(samples("photos").values()), [(path,) for path in paintings])
    return Dataset(list(samples("clips").values()), contrasting_pairs(paintings))


def load(table: str, data: str) -> Dataset:
    if data == "samples":
        return sample_data(table)
    root = Path(data).expanduser()
    if data == "paper":
        root = download(table, PROTOCOLS[table], pooch.os_cache("stylelab") / table)
    return shuffle_data(root) if table == "shuffle" else morph_data(root)


def subset_of(dataset: Dataset, subset: str) -> list[tuple[Path, tuple[Path, ...]]]:
    """`all`, the first C contents by the first S styles (`CxS`), or style j with content j mod
    the number of contents, for the first N styles (`N`)."""
    contents, styles = dataset.contents, dataset.styles
    if subset == "all":
        return list(product(contents, styles))
    if subset.isdecimal() and 0 < int(subset) <= len(styles):
        return list(zip(cycle(contents), styles[: int(subset)]))
    if grid := re.fullmatch(r"(\d+)x(\d+)", subset):
        rows, columns = int(grid[1]), int(grid[2])
        if 0 < rows <= len(contents) and 0 < columns <= len(styles):
            return list(product(contents[:rows], styles[:columns]))
    most = f"{len(contents)}x{len(styles)}"
    raise ValueError(f"{option_name('subset', subset)}: use all, N or CxS, up to {most}")


def choose(dataset: Dataset, subset: str) -> list[Pair]:
    pairs = [Pair(content, styles) for content, styles in subset_of(dataset, subset)]
    [(stem, count)] = Counter(pair.stem().casefold() for pair in pairs).most_common(1)
    if count > 1:
        raise ValueError(f"two cases would both be called {stem}; rename one of their files")
    return pairs
