"""Finished work on disk, so that repeating an interrupted command carries on from it."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors.torch import load_file, save
from torch import Tensor

from stylelab.film.frames import Render
from stylelab.media.files import DRAFT, writing


def digest(*parts: object) -> str:
    sha = hashlib.sha256()
    for part in parts:
        if isinstance(part, Tensor):
            sha.update(part.float().cpu().numpy().tobytes())
        else:
            sha.update(repr(part).encode())
    return sha.hexdigest()[:32]


class Checkpoints:
    """Files are named by a hash of everything they depend on, so a stale one is never read.
    With no output there is nothing to resume, and nothing is kept."""

    def __init__(self, output: Path | None = None, *settings: object) -> None:
        output = output and output.resolve()
        self.folder = output and output.with_name(f".stylelab-resume-{digest(output.name)[:8]}")
        self.settings = digest(*settings)

    def resumable(self, render: Render, purpose: str) -> Render:
        """The same function, which reads back whatever it has computed before."""
        folder = self.folder
        if folder is None:
            return render

        def remembering(*inputs: Tensor) -> Tensor:
            path = folder / digest(self.settings, purpose, *inputs)
            if path.exists():
                return load_file(path)["result"]
            result = render(*inputs)
            with writing(path, force=True) as draft:
                draft.write_bytes(save({"result": result.contiguous()}))
            return result

        return remembering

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
