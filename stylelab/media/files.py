"""Check inputs and outputs before the work, and write so that a failure loses nothing."""

import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from stylelab.options import option_name
from stylelab.runtime import brief_errors

PathLike = str | os.PathLike[str]
FOLDER = "/"
DRAFT = ".stylelab-"  # How the name of a folder that holds a draft begins.


def existing_file(source: PathLike) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path}: a folder, where a file is needed")
    if not path.is_file():
        raise FileNotFoundError(f"{os.fspath(source)}: no such local file; check the path")
    if not path.stat().st_size:
        raise ValueError(f"{path}: the file is empty; copy it again")
    return path


def kind_of(output: PathLike) -> str:
    """The lower-case suffix, or FOLDER."""
    folder = os.fspath(output).endswith(("/", os.sep)) or Path(output).is_dir()
    return FOLDER if folder else Path(output).suffix.lower()


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """A hidden folder beside `path`, named after it and this process. Killed runs' are removed.
    On Windows `tempfile` retries for hours where it may not write, and makes private files."""
    prefix = f"{DRAFT}{zlib.crc32(os.fsencode(path.name)):08x}"
    for folder in path.parent.glob(f"{prefix}-*-*"):
        owner = int(folder.name.split("-")[-2])
        if owner == os.getpid() or not psutil.pid_exists(owner):  # Containers reuse one number.
            shutil.rmtree(folder, ignore_errors=True)
    folder = path.parent / f"{prefix}-{os.getpid()}-{os.urandom(4).hex()}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@brief_errors()
def check_output(
    output: PathLike, kinds: Iterable[str], force: bool, inputs: Iterable[str] = ()
) -> Path:
    """Raise now what writing `output` would raise later, and create its folder."""
    path, kind = Path(output).expanduser(), kind_of(output)
    if kind not in kinds:
        raise ValueError(f"{os.fspath(output)}: the output must end in {' '.join(kinds)}")
    if path.exists():
        sources = [Path(source).resolve() for source in inputs if Path(source).exists()]
        if any(path.samefile(source) or path.samefile(source.parent) for source in sources):
            raise FileExistsError(f"{path}: is or holds an input; choose another output")
        held = set(path.iterdir()) if kind == FOLDER else {path}
        if kind == FOLDER and held != set(path.glob(f"frame_{'[0-9]' * 6}.png")):
            raise FileExistsError(f"{path}: holds other files than frames; choose a new folder")
        if held and not force:
            flag = option_name("force", True)
            raise FileExistsError(f"{path}: already exists; pass {flag} to replace it")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_for(path) as scratch:
            (scratch / "trial").touch()
    except OSError as error:
        raise OSError(f"{path}: cannot be written ({error.strerror}); choose another") from error
    return path


@contextmanager
def writing(path: Path, force: bool) -> Iterator[Path]:
    """A draft file or folder, beside `path`, that takes its name once whole."""
    path = path.resolve()
    with scratch_for(path) as scratch:
        draft = Path(scratch, "draft" + path.suffix)
        try:
            yield draft
            for written in draft.iterdir() if draft.is_dir() else [draft]:
                with written.open("rb+") as file:
                    os.fsync(file.fileno())
        except OSError as error:
            raise OSError(f"{path}: not written ({error.strerror or error})") from error
        if path.is_file() and not force:
            raise FileExistsError(f"{path}: appeared during the work, and was left as it is")
        earlier = scratch / "earlier"
        try:
            if path.is_dir():  # A folder cannot be renamed over another.
                path.rename(earlier)
            draft.replace(path)
        finally:
            if earlier.exists() and not path.exists():
                earlier.rename(path)
