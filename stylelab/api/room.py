"""Fit a film to the machine: choose its model and window, and refuse one that cannot fit."""

import shutil
from math import ceil
from pathlib import Path

import torch

from stylelab.film.progress import canvases_of, painted_count
from stylelab.film.stream import Film
from stylelab.film.windows import OVERLAP, overlap_for
from stylelab.media.files import PathLike
from stylelab.models.loading import dtype_of
from stylelab.models.memory import Budget
from stylelab.models.stable_diffusion import SD15_BYTES
from stylelab.ops.resize import Shape, area_of
from stylelab.options import PAPER, STABLE_DIFFUSION, MorphOptions
from stylelab.runtime import pick_device, require_memory, smaller

HELD_FRAMES = 80  # About how many wait in the stages.
HELD_BYTES = 10  # Of memory, for each pixel of those.
KEPT_BYTES = 3  # For each pixel of every frame, when there is no output to write it to.
DISK_BYTES = 4  # For each pixel that is painted, until the film is whole.


def choose_model(shape: Shape, chosen: MorphOptions) -> PathLike:
    """`auto` is pocket, except for the paper's method on a card with room for the paper's model."""
    if chosen.model != "auto":
        return chosen.model
    device = pick_device(chosen.device)
    if chosen.preset != "paper" or device.type != "cuda":
        return "pocket"
    dtype = dtype_of(chosen.precision, device)
    weights = SD15_BYTES * dtype.itemsize / torch.float16.itemsize
    # What torch holds already may be this very model, from a last call.
    promised = max(0, weights - torch.cuda.memory_allocated(device))
    budget = Budget(STABLE_DIFFUSION, device, dtype, promised)
    has_room = budget.fits(1 + 2 * OVERLAP, area_of(shape), chosen.steps or PAPER.steps)
    return "sd15" if has_room else "pocket"


def load_of(film: Film, window: int) -> tuple[int, int, int]:
    """The frames that are painted together, the pixels of each, and the steps."""
    with_neighbours = window + 2 * overlap_for(film.recipe)
    frames = 1 if film.recipe.steady else min(with_neighbours, len(film.clip))
    return frames, area_of(canvases_of(film)[-1]), film.recipe.steps


def bytes_for_frames(film: Film, path: Path | None) -> int:
    """What the host holds besides the model's work."""
    waiting = HELD_BYTES * min(len(film.clip), HELD_FRAMES)
    kept = 0 if path else KEPT_BYTES * len(film.clip)
    return (waiting + kept) * area_of(film.clip.shape)


def fitting_window(film: Film, path: Path | None) -> int:
    """Halving, and not the very largest, so that a job which is resumed finds the same windows."""
    budget, window = film.renderer.easel.backbone.budget, film.window
    besides = bytes_for_frames(film, path)
    while window > 1 and not budget.fits(*load_of(film, window), besides):
        window //= 2
    return window


def require_room(film: Film, path: Path | None) -> None:
    budget, clip = film.renderer.easel.backbone.budget, film.clip
    require_memory(bytes_for_frames(film, path) + budget.on_host(*load_of(film, film.window)))
    disk = DISK_BYTES * area_of(film.working(clip.shape)) * painted_count(film)
    disk -= film.checkpoints.credited_bytes()
    if path and disk > shutil.disk_usage(path.parent).free:
        raise OSError(f"{path}: the work needs {ceil(disk / 1e6):,} MB of free disk; {smaller()}")
