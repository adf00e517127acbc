"""Finished windows on disk, so that repeating an interrupted command carries on from them."""

import hashlib
import shutil
from pathlib import Path

from safetensors.torch import load_file, save
from torch import Tensor

from stylelab.media.files import writing


def digest(*parts: object) -> str:
    sha = hashlib.sha256()
    for part in parts:
        tensor = isinstance(part, Tensor)
        sha.update(part.float().cpu().numpy().tobytes() if tensor else repr(part).encode())  # type: ignore[attr-defined]
    return sha.hexdigest()[:32]


class Checkpoints:
    """Files are named by a hash of everything they depend on, so a stale one is never read.
    With no output there is nothing to resume, and nothing is kept."""

    def __init__(self, output: Path | None, *settings: object) -> None:
        self.folder = output and output.with_name(f".stylelab-resume-{digest(output.name)[:8]}")
        self.settings = digest(*settings)

    def key(self, *inputs: object) -> Path | None:
        return self.folder and self.folder / digest(self.settings, *inputs)

    def load(self, key: Path | None) -> list[Tensor] | None:
        if key is None or not key.exists():
            return None
        tensors = load_file(key)
        return [tensors[str(i)] for i in range(len(tensors))]

    def save(self, key: Path | None, tensors: list[Tensor]) -> None:
        if key:
            key.parent.mkdir(exist_ok=True)
            with writing(key, force=True) as draft:
                draft.write_bytes(
                    save({str(i): x.contiguous().clone() for i, x in enumerate(tensors)})
                )

    def clear(self) -> None:
        if self.folder and self.folder.exists():
            shutil.rmtree(self.folder)
