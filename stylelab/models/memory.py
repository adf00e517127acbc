"""Fit a diffusion model's work into memory: estimate what it holds, and cut a clip into windows."""

from dataclasses import dataclass

import torch

from stylelab.limits import free_bytes, require_memory
from stylelab.options import Family, Recipe
from stylelab.runtime import HOST

STYLES = 2  # Whose records are held beside a window's.


def windows(count: int, size: int, overlap: int) -> list[tuple[slice, slice]]:
    """Each window's span of the clip, and the part of that span which is kept. The rest is only
    there as neighbours."""
    found = []
    for start in range(0, count, size):
        span = slice(max(0, start - overlap), min(count, start + size + overlap))
        borrowed = start - span.start
        found.append((span, slice(borrowed, borrowed + size)))
    return found


@dataclass(frozen=True)
class Budget:
    """The bytes that frames of so many pixels need, and where there is room for them."""

    family: Family
    device: torch.device
    dtype: torch.dtype
    pixels: int
    steps: int
    promised: float = 0  # Bytes of the device's free memory that are about to be taken.

    def in_dtype(self, frames: int, float32_bytes: float) -> float:
        return frames * self.pixels * float32_bytes * self.dtype.itemsize / torch.float32.itemsize

    def working(self, frames: int) -> float:
        """The larger of the UNet's need and the codec's, since they take turns."""
        in_unet = self.in_dtype(frames, self.family.working_bytes)
        return max(in_unet, self.pixels * self.family.codec_bytes)

    def records(self, frames: int) -> float:
        return self.in_dtype(frames, self.steps * self.family.recorded_bytes)

    def storage(self, frames: int) -> torch.device:
        """Where an inversion keeps its records: on the device, unless that would crowd the work."""
        wanted = self.records(frames) + self.family.spare_bytes + self.promised
        return self.device if self.device == HOST or wanted <= free_bytes(self.device) else HOST

    def on_host(self, frames: int) -> float:
        records = self.records(frames + STYLES)
        if self.device.type in ("cpu", "mps"):
            return self.working(frames) + records
        return records if self.storage(frames + STYLES) == HOST else 0

    def fits(self, frames: int, besides: float = 0) -> bool:
        """Whether a window fits the device, and the host while that also holds `besides`."""
        on_device = self.working(frames) + self.promised <= free_bytes(self.device)
        return on_device and self.on_host(frames) + besides <= free_bytes(HOST)

    def window(self, size: int, count: int, recipe: Recipe, besides: float) -> int:
        """Halve `size` until it fits, or refuse. A resumed job then finds the same windows."""
        most = 1 if recipe.steady else count
        while size > 1 and not self.fits(min(size + 2 * recipe.overlap, most), besides):
            size //= 2
        require_memory(self.on_host(min(size + 2 * recipe.overlap, most)) + besides)
        return size
