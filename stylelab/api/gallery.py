"""Name, write and show the results of many photos and paintings, losing none to a bad file."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from torch import Tensor
from tqdm import tqdm

from stylelab.api.result import PaintResult
from stylelab.media import images, sheets
from stylelab.media.clips import picture_files
from stylelab.media.files import FOLDER, PathLike, check_output, kind_of
from stylelab.media.images import ImageSource
from stylelab.media.pixels import to_tensor
from stylelab.options import PaintOptions
from stylelab.runtime import console

SHEET = "contact_sheet.jpg"
LONGEST_STEM = 110  # Bytes. Two must fit in one file name.


@dataclass(repr=False)
class Gallery:
    """Results by `PHOTO__STYLE`: in `paths` if they were written, and otherwise in `pictures`."""

    pictures: dict[str, PaintResult] = field(default_factory=dict)
    paths: dict[str, Path] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # A message for each bad file.
    sheet: Tensor | None = None
    folder: Path | None = None

    def __repr__(self) -> str:
        return f"Gallery({len(self.pictures | self.paths)} painted, {len(self.skipped)} skipped)"

    def _repr_jpeg_(self) -> bytes | None:
        return None if self.sheet is None else images.preview(self.sheet)

    def read(self, reader: Callable, source: ImageSource) -> Any:
        """What `reader` makes of a file; or None, and a message that names the file."""
        try:
            return reader(source)
        except (OSError, ValueError, MemoryError) as error:
            name = images.name_of(source)
            message = str(error) if Path(name).name in str(error) else f"{name}: {error}"
            self.skipped.append(message)
            tqdm.write(f"stylelab: skipped {message}", sys.stderr)
            return None

    def collect(self, pairs: Iterable, names: list[str], chosen: PaintOptions) -> Self:
        """Keep or write each (name, result, painting) as it comes, and make the contact sheet."""
        cells, side, hidden = {}, sheets.cell_side(len(names)), not chosen.progress
        shown = tqdm(pairs, "paint", len(names), leave=False, file=console(), disable=hidden)
        for name, result, painting in shown:
            if self.folder is None:
                self.pictures[name] = result
            else:
                self.paths[name] = result.save(self.folder / f"{name}.jpg", chosen.force)
            if self.folder and result.alpha is not None:  # A JPEG cannot hold transparency.
                result.save(self.folder / f"{name}.png", chosen.force)
            cells[name] = sheets.with_insets(sheets.thumbnail(result.with_alpha(), side), painting)
        if not cells:
            raise ValueError(f"nothing could be painted: {self.skipped[0]}")
        in_order = [(name, cells[name]) for name in names if name in cells]
        styles_used = len({name.rpartition("__")[2] for name in cells})
        self.sheet = to_tensor(sheets.contact_sheet(in_order, styles_used))
        if self.folder:
            images.save_image(self.sheet, self.folder / SHEET, chosen.force)
        return self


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


def by_name(sources: Sequence[ImageSource]) -> dict[str, ImageSource]:
    """Each by its file's stem, or its number. Namesakes, as a.heic and a.jpg are, get -2, -3..."""
    named, taken = {}, Counter[str]()
    for number, source in enumerate(sources, 1):
        stem = Path(source).stem if isinstance(source, str | os.PathLike) else str(number)
        name = stem = os.fsencode(stem)[:LONGEST_STEM].decode(errors="ignore")
        while taken[name.casefold()]:  # Most disks take A and a for the same name.
            taken[stem.casefold()] += 1
            name = f"{stem}-{taken[stem.casefold()]}"
        taken[name.casefold()] += 1
        named[name] = source
    return named


def check_folder(output: PathLike, photo: Any, names: list[str], force: bool, inputs: Any) -> Path:
    """Raise now what writing any of the results would raise later."""
    folder = Path(output).expanduser()
    if is_folder(photo) and folder.is_dir() and folder.samefile(Path(photo).expanduser()):
        raise FileExistsError(f"{output}: holds the photos; choose another output")
    if folder.is_file() or (kind_of(output) != FOLDER and kind_of(output) in images.SUFFIXES):
        raise ValueError(f"{output}: several pictures need a folder as their output")
    if len({name.casefold() for name in names}) < len(names):
        raise ValueError(f"{output}: two results would get one name; rename the files with __ in")
    files = [name + suffix for name in names for suffix in (".jpg", ".png")]
    existing = [file for file in files if (folder / file).exists()]
    for file in [SHEET, *existing]:
        check_output(folder / file, images.SUFFIXES, force, inputs)
    return folder
