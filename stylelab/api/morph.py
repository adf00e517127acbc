"""`stylelab.morph`: from files to a film and back."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

import torch

from stylelab.api.paint import PAINTING_SIZE
from stylelab.api.result import MorphResult
from stylelab.film.progress import painted_count, with_progress
from stylelab.film.resume import Checkpoints
from stylelab.film.stream import Film, working_shape
from stylelab.film.timeline import linear_positions, unpaced
from stylelab.media import images
from stylelab.media.clips import FPS, Clip, ClipSource, even_times, open_clip
from stylelab.media.encode import KINDS, save_video
from stylelab.media.files import PathLike, check_output
from stylelab.media.images import ImageSource
from stylelab.media.masks import open_masks
from stylelab.media.pixels import from_levels
from stylelab.models.loading import dtype_of, load_backbone
from stylelab.models.memory import Budget
from stylelab.models.stable_diffusion import SD15_BYTES
from stylelab.ops.resize import Shape, area_of, cover, scaled
from stylelab.options import LARGEST_FILM, PAPER, STABLE_DIFFUSION, MorphOptions, option_name
from stylelab.painting.painter import Painter, fingerprint
from stylelab.painting.pyramid import resolutions
from stylelab.runtime import one_job, pick_device, smaller

HELD_FRAMES = 80  # About how many wait in a film's stages.
HELD_BYTES = 10  # Of memory, for each pixel of those.
KEPT_BYTES = 3  # For each pixel of every frame, when there is no output to write it to.
DISK_BYTES = 4  # For each pixel that is painted, until the film is whole.
LONGEST_STILL = 86_400  # Seconds that `at` may make a still last.
LATE = 0.5  # Seconds by which `at` may overrun a clip.


def open_source(source: ClipSource, chosen: MorphOptions) -> Clip:
    clip = open_clip(source, frames=chosen.frames)
    end = chosen.at[-1] if chosen.at else 0
    if chosen.frames or not 0 < end < LONGEST_STILL:
        return clip
    if clip.still:
        return replace(clip, times=even_times(round(end * FPS) + 1))
    if end > clip.times[-1] + LATE:
        raise ValueError(f"{option_name('at')} runs past the clip's end at {clip.times[-1]:.2f} s")
    return clip


def frame_shape(clip: Clip, chosen: MorphOptions, at_most: int) -> Shape:
    """The size asked for; or else the clip's own, with a shorter side of `at_most`."""
    return scaled(clip.shape, chosen.size or min(at_most, *clip.shape))


def choose_model(shape: Shape, chosen: MorphOptions) -> PathLike:
    """`auto` is pocket, except for the paper's method on a card with room for the paper's model."""
    if chosen.model != "auto":
        return chosen.model
    device = pick_device(chosen.device)
    if chosen.preset != "paper" or device.type != "cuda":
        return "pocket"
    dtype, steps = dtype_of(chosen.precision, device), chosen.steps or PAPER.steps
    weights = SD15_BYTES * dtype.itemsize / torch.float16.itemsize
    # What torch holds already may be this very model, from a last call.
    promised = max(0, weights - torch.cuda.memory_allocated(device))
    budget = Budget(STABLE_DIFFUSION, device, dtype, area_of(shape), steps, promised)
    return "sd15" if budget.fits(1 + 2 * PAPER.overlap) else "pocket"


def prepare(source: ClipSource, styles: Sequence, chosen: MorphOptions, in_memory: bool) -> Film:
    """Read and check every input, the quick ones first, and fit the window to the memory."""
    pick_device(chosen.device)
    clip = open_source(source, chosen)
    linear_positions(clip.times[:-1], len(styles), chosen.at)
    longest = max(scaled(clip.shape, max(chosen.size or 0, PAINTING_SIZE)))
    paintings = [images.load_style(style, longest).cpu() for style in styles]
    masks = None if chosen.mask is None else open_masks(chosen.mask, clip, chosen.frames)

    name = choose_model(frame_shape(clip, chosen, STABLE_DIFFUSION.size), chosen)
    backbone = load_backbone(name, chosen.device, chosen.precision)
    family, recipe, count = backbone.family, chosen.recipe(backbone.family), len(clip)
    shape = frame_shape(clip, chosen, LARGEST_FILM if recipe.footage else family.size)
    clip, working = replace(clip, shape=shape), working_shape(shape, recipe, family)
    finest = resolutions(recipe, working)[-1]
    held = HELD_BYTES * min(count, HELD_FRAMES) + (KEPT_BYTES * count if in_memory else 0)
    budget = backbone.budget(finest, recipe.steps)
    window = budget.window(chosen.window or family.window, count, recipe, held * area_of(shape))

    paintings = [cover(painting, max(working, finest)) for painting in paintings]
    timeline = unpaced(clip.times[:-1], paintings, chosen.at)
    return Film(clip, Painter(backbone, recipe, paintings, chosen.seed), timeline, window, masks)


def resumable(film: Film, path: Path) -> Checkpoints:
    """Give the film its checkpoints, or refuse it if the disk has no room for them."""
    painter = film.painter
    how = fingerprint(painter.backbone, painter.recipe, painter.seed), film.working
    film.checkpoints = Checkpoints(path, how, *painter.paintings)
    disk = DISK_BYTES * area_of(film.working) * painted_count(film)
    disk -= film.checkpoints.credited_bytes()
    if disk > shutil.disk_usage(path.parent).free:
        raise OSError(f"{path}: the work needs {ceil(disk / 1e6):,} MB of free disk; {smaller()}")
    return film.checkpoints


@one_job()
def morph(
    source: ClipSource,
    styles: ImageSource | Sequence[ImageSource],
    output: PathLike | None = None,
    **options: Any,
) -> MorphResult:
    """Stylise a video, a folder of frames or a still, passing through `styles` in order.

    The keywords are the flags of `stylelab morph`; `stylelab.options.MorphOptions` lists them.
    With an `output`, memory stays flat and an interrupted call resumes when it is repeated.
    """
    chosen = MorphOptions.parse(options)
    paintings = images.one_or_several(styles)
    if not paintings:
        raise ValueError("give at least one style")
    sources, masks = images.one_or_several(source), images.one_or_several(chosen.mask)
    inputs = images.file_names([*sources, *paintings, *masks])
    path = None if output is None else check_output(output, KINDS, chosen.force, inputs)
    film = prepare(source, paintings, chosen, in_memory=path is None)
    with closing(with_progress(film) if chosen.progress else film.frames()) as frames:
        if output is None or path is None:
            kept = list(frames)
            clip = replace(film.clip, read=lambda _: map(from_levels, kept))
        else:
            with resumable(film, path).until_done():
                save_video(map(from_levels, frames), film.clip, output, chosen.force)
            clip = open_clip(output, frames=len(film.clip))
    positions = film.timeline.positions.tolist()
    return MorphResult(clip, positions, film.painter.backbone.name, path, inputs)
