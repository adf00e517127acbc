"""Finished work on disk, so that repeating an interrupted command carries on from it."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from safetensors.torch import load, save
from torch import Tensor

from stylelab.film.frames import Render
from stylelab.media.files import DRAFT, writing
from stylelab.runtime import digest

CHECKSUM_BYTES = 32  # A checkpoint begins with the SHA-256 of the rest of it.


def store(path: Path, result: Tensor) -> None:
    data = save({"result": result.contiguous()})
    with writing(path, force=True) as draft:
        draft.write_bytes(hashlib.sha256(data).digest() + data)


def stored(path: Path) -> Tensor | None:
    """None if the checkpoint is missing or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, data = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
    if checksum != hashlib.sha256(data).digest():
        return None
    return load(data)["result"]


class Checkpoints:
    """Files are named by a hash of everything they depend on, so a stale one is never read.
    With no output there is nothing to resume, and nothing is kept."""

    def __init__(self, output: Path | None = None, *settings: object) -> None:
        output = output and output.resolve()
        self.folder = output and output.with_name(f".stylelab-resume-{digest(output.name)[:8]}")
        self.settings = digest(*settings)[:16]  # Short, since Windows limits a path's length.

    def resumable(self, render: Render, purpose: str) -> Render:
        """The same function, which reads back whatever it has computed before."""
        folder = self.folder
        if folder is None:
            return render

        def remembering(*inputs: Tensor) -> Tensor:
            path = folder / f"{self.settings}-{digest(purpose, *inputs)}"
            result = stored(path)
            if result is None:
                result = render(*inputs)
                store(path, result)
            return result

        return remembering

    def credited_bytes(self) -> int:
        """The disk that earlier runs hold and this one will reuse or free. Work done under other
        settings is neither."""
        if self.folder is None:
            return 0
        finished = self.folder.glob(f"{self.settings}-*")
        abandoned = self.folder.glob(f"{DRAFT}*/**/*")
        return sum(path.stat().st_size for path in chain(finished, abandoned) if path.is_file())

    @contextmanager
    def until_done(self) -> Iterator[None]:
        """The folder exists inside this block. It outlasts the block only if that fails."""
        if self.folder is None:
            yield
            return
        self.folder.mkdir(exist_ok=True)
        for draft in self.folder.glob(DRAFT + "*"):  # What a killed run was writing.
            shutil.rmtree(draft)
        try:
            yield
        except BaseException:
            if not any(self.folder.iterdir()):
                self.folder.rmdir()
            raise
        shutil.rmtree(self.folder)
