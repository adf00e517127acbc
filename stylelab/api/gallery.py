"""Paint every photo with every painting, losing nothing to one bad file."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from torch import Tensor
from tqdm import tqdm

from stylelab.api.pictures import PaintResult, paint_photo, read_painting, read_photo, set_up
from stylelab.media import images, sheets
from stylelab.media.clips import picture_files
from stylelab.media.files import FOLDER, PathLike, check_output, kind_of
from stylelab.media.images import ImageSource
from stylelab.media.masks import load_mask
from stylelab.media.pixels import to_tensor
from stylelab.options import PaintOptions
from stylelab.runtime import console

T = TypeVar("T")
Named = dict[str, ImageSource]

SHEET = "contact_sheet.jpg"
LONGEST_STEM = 110  # Bytes. Two must fit in one file name.


@dataclass(repr=False)
class Gallery:
    """Results by `PHOTO__STYLE`: in `paths` if they were written, and otherwise in `pictures`."""

    pictures: dict[str, PaintResult] = field(default_factory=dict)
    paths: dict[str, Path] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # A message for each bad file.
    sheet: Tensor | None = None

    def __repr__(self) -> str:
        return f"Gallery({len(self.pictures | self.paths)} painted, {len(self.skipped)} skipped)"

    def _repr_jpeg_(self) -> bytes | None:
        return None if self.sheet is None else images.preview(self.sheet)

    def read(self, reader: Callable[[ImageSource], T], source: ImageSource) -> T | None:
        """What `reader` makes of a file; or None, and a message that names the file."""
        try:
            return reader(source)
        except (OSError, ValueError, MemoryError) as error:
            name = images.name_of(source)
            message = str(error) if Path(name).name in str(error) else f"{name}: {error}"
            self.skipped.append(message)
            tqdm.write(f"stylelab: skipped {message}", sys.stderr)
            return None

    def keep(self, name: str, result: PaintResult, folder: Path | None, force: bool) -> None:
        if folder is None:
            self.pictures[name] = result
            return
        self.paths[name] = result.save(folder / f"{name}.jpg", force)
        if result.alpha is not None:  # A JPEG cannot hold transparency.
            result.save(folder / f"{name}.png", force)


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


def by_name(sources: Sequence[ImageSource]) -> Named:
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


def check_folder(output: PathLike, names: list[str], force: bool, inputs: Sequence[str]) -> Path:
    """Raise now what writing any of the results would raise later."""
    folder = Path(output).expanduser()
    if folder.is_file() or (kind_of(output) != FOLDER and kind_of(output) in images.SUFFIXES):
        raise ValueError(f"{output}: several pictures need a folder as their output")
    if len({name.casefold() for name in names}) < len(names):
        raise ValueError(f"{output}: two results would get one name; rename the files with __ in")
    files = [name + suffix for name in names for suffix in (".jpg", ".png")]
    existing = [file for file in files if (folder / file).exists()]
    for file in [SHEET, *existing]:
        check_output(folder / file, images.SUFFIXES, force, inputs)
    return folder


def each_pair(
    photos: Named, styles: Named, chosen: PaintOptions, inputs: tuple[str, ...], gallery: Gallery
) -> Iterator[tuple[str, PaintResult, Tensor]]:
    """Each result's name, the result and its painting. One painting is inverted at a time."""
    easel, readable = set_up(chosen), dict(photos)
    for style_name, style_source in styles.items():
        painting = gallery.read(read_painting, style_source)
        if painting is None:
            continue
        style = easel.style(painting)
        for photo_name, source in list(readable.items()):
            photo = gallery.read(partial(read_photo, chosen=chosen), source)
            if photo is None:
                del readable[photo_name]
                continue
            result = paint_photo(easel, photo, style, chosen.seed, inputs)
            yield f"{photo_name}__{style_name}", result, painting


def paint_all(
    photo_list: Sequence[ImageSource],
    style_list: Sequence[ImageSource],
    output: PathLike | None,
    chosen: PaintOptions,
) -> Gallery:
    photos, styles = by_name(photo_list), by_name(style_list)
    names = [f"{photo}__{style}" for photo in photos for style in styles]
    inputs = images.file_names([*photo_list, *style_list, chosen.mask])
    if chosen.mask is not None:  # A broken mask is not the photos' fault.
        load_mask(chosen.mask, images.image_shape(chosen.mask))
    folder = None if output is None else check_folder(output, names, chosen.force, inputs)
    gallery, cells = Gallery(), {}
    side = sheets.cell_side(len(names))
    pairs = each_pair(photos, styles, chosen, inputs, gallery)
    for name, result, painting in tqdm(
        pairs, "paint", len(names), leave=False, file=console(), disable=not chosen.progress
    ):
        gallery.keep(name, result, folder, chosen.force)
        cells[name] = sheets.with_insets(sheets.thumbnail(result.with_alpha(), side), painting)
    if not cells:
        raise ValueError(f"nothing could be painted: {gallery.skipped[0]}")
    in_order = [(name, cells[name]) for name in names if name in cells]
    styles_used = len({name.rpartition("__")[2] for name in cells})
    gallery.sheet = to_tensor(sheets.contact_sheet(in_order, styles_used))
    if folder:
        images.save_image(gallery.sheet, folder / SHEET, chosen.force)
    return gallery
