"""Finished work on disk, so that repeating an interrupted command carries on from it."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from safetensors.torch import load, save
from torch import Tensor

from stylelab.media.files import writing
from stylelab.runtime import digest

CHECKSUM_BYTES = 32  # A checkpoint begins with the SHA-256 of the rest of it.


class Checkpoints:
    """Results, named by a hash of all that they depend on, so that a stale one is never read."""

    def __init__(self, output: Path, *settings: object) -> None:
        output = output.resolve()
        self.folder = output.with_name(f".stylelab-resume-{digest(output.name)[:8]}")
        self.settings = digest(*settings)[:16]  # Short, since Windows limits a path's length.

    def credited_bytes(self) -> int:
        """The disk that earlier runs hold, and that this one will reuse."""
        return sum(path.stat().st_size for path in self.folder.glob(f"{self.settings}-*"))

    @contextmanager
    def until_done(self) -> Iterator[None]:
        """Make the folder, and remove it unless the block fails with some work in it."""
        self.folder.mkdir(exist_ok=True)
        try:
            yield
            shutil.rmtree(self.folder)
        finally:
            with suppress(OSError):
                self.folder.rmdir()


def remembered(checkpoints: Checkpoints | None, compute: Callable, *inputs: Tensor) -> Tensor:
    """`compute(*inputs)`, read back if its checkpoint is there and undamaged, and else stored."""
    if checkpoints is None:
        return compute(*inputs)
    path = checkpoints.folder / f"{checkpoints.settings}-{digest(compute.__name__, *inputs)}"
    with suppress(OSError):
        content = path.read_bytes()
        checksum, data = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(data).digest():
            return load(data)["result"]
    result = compute(*inputs)
    data = save({"result": result.contiguous()})
    with writing(path, force=True) as draft:
        draft.write_bytes(hashlib.sha256(data).digest() + data)
    return result
