"""What a diffusion model needs to hold, and whether the card and the host have room for it."""

from dataclasses import dataclass

import torch

from stylelab.options import Family
from stylelab.runtime import HOST, free_bytes

STYLES = 2  # Whose records are held beside a window's.
GRAPH_COPIES = 3  # A graph keeps its own working memory, and others may follow it.


@dataclass(frozen=True)
class Budget:
    family: Family
    device: torch.device
    dtype: torch.dtype
    promised: float = 0  # Bytes of the device's free memory that are about to be taken.

    @property
    def has_card(self) -> bool:
        return self.device.type not in ("cpu", "mps")

    def free(self) -> float:
        return free_bytes(self.device) - self.promised

    def in_dtype(self, float32_bytes: float) -> float:
        return float32_bytes * self.dtype.itemsize / torch.float32.itemsize

    def working(self, frames: int, pixels: int) -> float:
        """The UNet and the codec take turns, so this is the larger of their needs."""
        in_unet = self.in_dtype(frames * pixels * self.family.working_bytes)
        return max(in_unet, pixels * self.family.codec_bytes)

    def records(self, frames: int, pixels: int, steps: int) -> float:
        return self.in_dtype(frames * pixels * steps * self.family.recorded_bytes)

    def can_spare(self, size: float) -> bool:
        return size + self.family.spare_bytes <= self.free()

    def archive(self, frames: int, pixels: int, steps: int) -> torch.device:
        """Where an inversion keeps its records: on the card, unless that would crowd the work."""
        crowded = self.has_card and not self.can_spare(self.records(frames, pixels, steps))
        return HOST if crowded else self.device

    def can_replay(self, frames: int, pixels: int) -> bool:
        return self.can_spare(GRAPH_COPIES * self.working(frames, pixels))

    def on_host(self, frames: int, pixels: int, steps: int) -> float:
        """What a window between two styles takes of the host's memory."""
        records = self.records(frames + STYLES, pixels, steps)
        if not self.has_card:
            return self.working(frames, pixels) + records
        return 0 if self.can_spare(records) else records

    def fits(self, frames: int, pixels: int, steps: int, besides: float = 0) -> bool:
        """`besides` is whatever else the host must hold."""
        on_device = self.working(frames, pixels) <= self.free()
        return on_device and self.on_host(frames, pixels, steps) + besides <= free_bytes(HOST)
