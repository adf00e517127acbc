"""What each table runs on: the bundled samples, the papers' own data, or a folder."""

import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import cycle, product, starmap
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pooch
import torch
from torch import Tensor

from stylelab.media.clips import frame_files
from stylelab.media.files import writing
from stylelab.media.images import SUFFIXES, load_image
from stylelab.media.samples import DATA
from stylelab.ops.resize import cover
from stylelab.options import option_name
from stylelab.soyo.asdm import style_signature

PROTOCOLS = json.loads((DATA / "protocols.json").read_text())
PAIRING_SIZE = 256  # At which styles are compared, to pair them.
VIDEOS = (".mp4", ".mov", ".mkv", ".webm", ".avi", ".gif")


class Dataset(NamedTuple):
    contents: list[Path]
    styles: list[tuple[Path, ...]]  # One painting a case for shuffle, two for morph.
    papers_own: bool = False


class Pair(NamedTuple):
    content: Path
    styles: tuple[Path, ...]

    def names(self) -> dict[str, str]:
        """The `content` and `style` of its rows."""
        style = " > ".join(path.stem for path in self.styles)
        return {"content": self.content.stem, "style": style}

    def stem(self, separator: str = "__") -> str:
        """The name of its result's file, without a suffix."""
        return self.content.stem + separator + "__".join(path.stem for path in self.styles)


def square(path: Path, size: int) -> Tensor:
    """Read a square crop, without the ICC profile, which StyleID's evaluation ignores."""
    return cover(load_image(path, size, profile=False), (size, size))


def unpack_clips(path: Path, clips: Sequence[str], folder: Path) -> None:
    """Unpack these clips' frames from DAVIS's archive. A member cannot choose where it lands."""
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
        path = root / name
        try:
            pooch.retrieve(url, checksum, path.name, path.parent, progressbar=True)
        except (OSError, ValueError) as error:
            cause = "a wrong checksum" if isinstance(error, ValueError) else "no answer or no file"
            remedy = f"try again, or pass {option_name('data')}"
            raise OSError(f"could not download {url} ({cause}); {remedy}") from error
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


def shuffle_data(content_folder: Path, style_folder: Path) -> Dataset:
    contents, paintings = listing(content_folder, SUFFIXES), listing(style_folder, SUFFIXES)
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
    root = DATA / "samples"
    return morph_data(root) if table == "morph" else shuffle_data(root / "photos", root / "styles")


def load(table: str, data: str) -> Dataset:
    if data == "samples":
        return sample_data(table)
    root = Path(data).expanduser()
    if data == "paper":
        root = download(table, PROTOCOLS[table], pooch.os_cache("stylelab") / table)
    return morph_data(root) if table == "morph" else shuffle_data(root / "content", root / "style")


def repeated(names: Iterable[str]) -> str | None:
    """A name that comes twice, if there is one. Some file systems ignore case, so this does."""
    [(name, count)] = Counter(name.casefold() for name in names).most_common(1)
    return name if count > 1 else None


def choose(dataset: Dataset, subset: str) -> list[Pair]:
    """`all`, the first C contents by the first S styles (`CxS`), or style j with content j mod
    the number of contents, for the first N styles (`N`)."""
    contents, styles, _ = dataset
    most = f"{len(contents)}x{len(styles)}"
    grid = re.fullmatch(r"(\d+)x(\d+)", most if subset == "all" else subset)
    if grid and 0 < int(grid[1]) <= len(contents) and 0 < int(grid[2]) <= len(styles):
        pairs = list(starmap(Pair, product(contents[: int(grid[1])], styles[: int(grid[2])])))
    elif subset.isdecimal() and 0 < int(subset) <= len(styles):
        pairs = list(map(Pair, cycle(contents), styles[: int(subset)]))
    else:
        raise ValueError(f"{option_name('subset', subset)}: use all, N or CxS, up to {most}")
    if stem := repeated(pair.stem() for pair in pairs):
        raise ValueError(f"two cases would both be called {stem}; rename one of their files")
    return pairs
