"""Write and show the results of many photos and paintings, losing none to a bad file or a kill.

Each file's comment holds its pair's stamp, by which a repeated job can tell what is done.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL.PngImagePlugin import PngInfo
from torch import Tensor
from tqdm import tqdm

from stylelab.api.inputs import Input, Pair, is_folder
from stylelab.api.result import PaintResult
from stylelab.media import images, sheets
from stylelab.media.clips import picture_files
from stylelab.media.files import FOLDER, PathLike, check_output, kind_of
from stylelab.media.pixels import to_tensor
from stylelab.options import option_name

SHEET = "contact_sheet.jpg"
OURS = "stylelab "  # How a comment begins. The sheet's has no stamp after it.


def stamp_of(path: Path) -> str | None:
    """None for a file that is missing, damaged or not ours."""
    with suppress(OSError, ValueError), images.opened(path) as image:
        if (comment := os.fsdecode(image.info.get("comment", ""))).startswith(OURS):
            image.draft(None, (1, 1))
            image.load()
            return comment.removeprefix(OURS)
    return None


@dataclass(repr=False)
class Gallery:
    """Results by `PHOTO__STYLE`: in `paths` if they were written, and otherwise in `pictures`."""

    pictures: dict[str, PaintResult] = field(default_factory=dict)
    paths: dict[str, Path] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # A message for each bad file.
    sheet: Tensor | None = None
    folder: Path | None = None
    force: bool = False
    inputs: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Gallery({len(self.pictures | self.paths)} painted, {len(self.skipped)} skipped)"

    def _repr_jpeg_(self) -> bytes | None:
        return None if self.sheet is None else images.preview(self.sheet)

    def open_folder(self, output: PathLike, photo: Any) -> None:
        folder = self.folder = Path(output).expanduser()
        if is_folder(photo) and folder.is_dir() and folder.samefile(Path(photo).expanduser()):
            raise FileExistsError(f"{output}: holds the photos; choose another output")
        if folder.is_file() or (kind_of(output) != FOLDER and kind_of(output) in images.SUFFIXES):
            raise ValueError(f"{output}: several pictures need a folder as their output")
        is_ours = stamp_of(folder / SHEET) == ""
        check_output(folder / SHEET, images.SUFFIXES, self.force or is_ours, self.inputs)

    def has(self, pair: Pair) -> bool:
        """Whether it is written already. If another file is in its way, this raises."""
        if self.folder is None:
            return False
        jpeg, png = (self.folder / (pair.name + suffix) for suffix in (".jpg", ".png"))
        if stamp_of(jpeg) == pair.stamp:
            self.paths[pair.name] = jpeg
            return True
        for path in jpeg, png:
            if path.exists() and (found := stamp_of(path)) != pair.stamp:
                if found and not self.force:
                    remedy = f"choose another folder, or pass {option_name('force', True)}"
                    raise FileExistsError(f"{path}: made from other files or settings; {remedy}")
                check_output(path, images.SUFFIXES, self.force, self.inputs)
        return False

    def read(self, reader: Callable, given: Input) -> Any:
        """What `reader` makes of a file; or None, and one message that names the file."""
        try:
            return None if given.is_bad else reader(given.source)
        except (OSError, ValueError, MemoryError) as error:
            name = images.name_of(given.source)
            message = str(error) if Path(name).name in str(error) else f"{name}: {error}"
            given.is_bad = True
            self.skipped.append(message)
            tqdm.write(f"stylelab: skipped {message}", sys.stderr)
            return None

    def add(self, pair: Pair, result: PaintResult) -> None:
        name, comment = pair.name, OURS + pair.stamp
        if self.folder is None:
            self.pictures[name] = result
            return
        if result.alpha is not None:  # A JPEG cannot hold it. That comes last, since it means done.
            png, text = self.folder / f"{name}.png", PngInfo()
            text.add_text("comment", comment)
            result.save(png, self.force or stamp_of(png) == pair.stamp, pnginfo=text)
        self.paths[name] = result.save(self.folder / f"{name}.jpg", self.force, comment=comment)

    def make_sheet(self) -> None:
        """Show every result, and in a folder any that earlier jobs wrote."""
        if not self.pictures | self.paths:
            raise ValueError(f"nothing could be painted: {self.skipped[0]}")
        shown: dict = {name: x.with_alpha() for name, x in sorted(self.pictures.items())}
        if self.folder:
            files = picture_files(self.folder)
            shown = {path.stem: path for path in files if path.suffix == ".jpg" and stamp_of(path)}
        side = sheets.cell_side(len(shown))
        cells = [(name, sheets.thumbnail(source, side)) for name, source in shown.items()]
        styles_used = len({name.rpartition("__")[2] for name in shown})
        self.sheet = to_tensor(sheets.contact_sheet(cells, styles_used))
        if self.folder:
            images.save_image(self.sheet, self.folder / SHEET, force=True, comment=OURS)
