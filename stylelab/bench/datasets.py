"""What each table runs on: the bundled samples, the papers' own data, or a folder."""

import json
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pooch
import torch
from torch import Tensor

from stylelab.media.clips import frame_files
from stylelab.media.files import writing
from stylelab.media.images import SUFFIXES, load_image
from stylelab.media.samples import DATA, samples
from stylelab.ops.resize import cover
from stylelab.options import spelt
from stylelab.soyo.asdm import style_signature

PROTOCOLS = json.loads((DATA / "protocols.json").read_text())
FOLDERS = {"shuffle": ("content", "style"), "morph": ("clips", "styles")}
VIDEOS = (".mp4", ".mov", ".mkv", ".webm", ".avi", ".gif")


@dataclass(frozen=True)
class Dataset:
    contents: list[Path]
    styles: list[tuple[Path, ...]]  # One painting a case for shuffle, two for morph.
    papers_own: bool = False


def square(path: Path, size: int) -> Tensor:
    return cover(load_image(path, size), (size, size))


def fetch(url: str, checksum: str | None, path: Path) -> Path:
    try:
        pooch.retrieve(url, checksum, path.name, path.parent, progressbar=True)
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if isinstance(error, ValueError) else "no answer or no file"
        remedy = f"try again, or pass {spelt('data')}"
        raise OSError(f"could not download {url} ({cause}); {remedy}") from error
    return path


def download(table: str, sources: dict, root: Path) -> Path:
    for name, (url, checksum) in sources["files"].items():
        fetch(url, checksum, root / name)
    if table == "morph":
        with zipfile.ZipFile(root / "davis.zip") as archive:
            for member in map(PurePosixPath, archive.namelist()):
                # Only the last two parts of a name are used, and one must be a clip's: a member
                # cannot choose where it lands.
                clip, wanted = member.parent.name, "JPEGImages" in member.parts
                if wanted and clip in sources["clips"] and re.fullmatch(r"\d+\.jpg", member.name):
                    (folder := root / "clips" / clip).mkdir(parents=True, exist_ok=True)
                    if not (folder / member.name).exists():
                        with writing(folder / member.name, force=True) as draft:
                            draft.write_bytes(archive.read(str(member)))
    return root


def contrasting_pairs(styles: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Again and again, pair the two unpaired styles furthest apart by ASDM's distance at 256 px."""
    signatures = style_signature(torch.stack([square(path, 256) for path in styles]))
    distances, pairs = torch.cdist(signatures, signatures).triu(1), []
    for _ in range(len(styles) // 2):
        pair = list(divmod(int(distances.argmax()), len(styles)))
        distances[pair], distances[:, pair] = -1, -1
        pairs.append(tuple(styles[i] for i in pair))
    return pairs


def listing(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    found = [p for p in sorted(folder.glob("[!.]*")) if p.is_dir() or p.suffix.lower() in suffixes]
    if not found:
        raise FileNotFoundError(f"{folder}: nothing to run on; docs/benchmarks.md has the layout")
    return found


def load(table: str, data: str) -> Dataset:
    if data == "samples":
        contents = list(samples("photos" if table == "shuffle" else "clips").values())
        paintings, own = list(samples("styles").values()), False
    else:
        root, sources = Path(data).expanduser(), PROTOCOLS[table]
        if data == "paper":
            root = download(table, sources, pooch.os_cache("stylelab") / table)
        contents = listing(root / FOLDERS[table][0], SUFFIXES if table == "shuffle" else VIDEOS)
        paintings = listing(root / FOLDERS[table][1], SUFFIXES)
        if table == "shuffle":
            checksums = {checksum for _, checksum in sources["files"].values()}
            own = {pooch.file_hash(path) for path in contents + paintings} == checksums
        else:
            named = {path.stem: path for path in paintings}
            if named.keys() == {name for pair in sources["pairs"] for name in pair}:
                return Dataset(contents, [(named[a], named[b]) for a, b in sources["pairs"]], True)
            own = False
    if table == "shuffle":
        return Dataset(contents, [(path,) for path in paintings], own)
    return Dataset(contents, contrasting_pairs(paintings))


def checksum(path: Path) -> str:
    return "".join(pooch.file_hash(p) for p in (frame_files(path) if path.is_dir() else [path]))


def choose(dataset: Dataset, subset: str) -> list[tuple[Path, tuple[Path, ...]]]:
    """`all`, the first C contents by the first S styles (`CxS`), or style j with content j mod
    the number of contents, for the first N styles (`N`)."""
    contents, styles = dataset.contents, dataset.styles
    text = f"{len(contents)}x{len(styles)}" if subset == "all" else subset
    counts = [int(n) for n in text.split("x")] if re.fullmatch(r"(\d+x)?\d+", text) else [0]
    if not (min(counts) and counts[-1] <= len(styles) and counts[:-1] <= [len(contents)]):
        raise ValueError(
            f"{spelt('subset', subset)}: use all, N or CxS, up to {len(contents)}x{len(styles)}"
        )
    if len(counts) == 1:
        return [(contents[j % len(contents)], styles[j]) for j in range(counts[0])]
    return [(content, style) for content in contents[: counts[0]] for style in styles[: counts[1]]]
