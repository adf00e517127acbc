"""`stylelab.morph`: from files to a film and back."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stylelab.api.pictures import PAINTING_SIZE
from stylelab.api.result import MorphResult
from stylelab.api.room import choose_model, fitting_window, require_room
from stylelab.film.progress import announcement, showing_progress
from stylelab.film.renderer import Renderer
from stylelab.film.resume import Checkpoints
from stylelab.film.stream import Film, working_shape
from stylelab.film.timeline import linear_positions, unpaced
from stylelab.media import images
from stylelab.media.clips import Clip, ClipSource, even_times, open_clip
from stylelab.media.encode import KINDS, check_encodable, save_video
from stylelab.media.files import PathLike, check_output
from stylelab.media.images import ImageSource
from stylelab.media.masks import open_masks
from stylelab.media.pixels import from_levels, on_white
from stylelab.media.timing import FPS
from stylelab.models.loading import load_backbone
from stylelab.ops.resize import Shape, cover, scaled
from stylelab.options import LARGEST_FILM, STABLE_DIFFUSION, MorphOptions, option_name
from stylelab.painting.bars import picture_in
from stylelab.painting.canvases import canvases
from stylelab.painting.coats import Easel
from stylelab.painting.faces import find_faces
from stylelab.runtime import console, explaining_memory_errors, pick_device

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
        raise ValueError(
            f"{option_name('at')} runs past the clip's end at {clip.times[-1]:.2f} seconds"
        )
    return clip


def frame_shape(clip: Clip, chosen: MorphOptions, at_most: int) -> Shape:
    """The size asked for; or else the clip's own, with a shorter side of `at_most`."""
    return scaled(clip.shape, chosen.size or min(at_most, *clip.shape))


def faces_in(clip: Clip, easel: Easel) -> Tensor | None:
    """Only a still's: in a video the detector would come and go, and the face flicker."""
    if not (clip.still and easel.recipe.brush):
        return None
    image = on_white(next(clip.frames()))
    picture = picture_in(image).crop(image) if easel.recipe.footage else image
    return find_faces(picture).to(easel.backbone.device)


def prepare(
    source: ClipSource, styles: Sequence[ImageSource], path: Path | None, chosen: MorphOptions
) -> Film:
    """Read and check every input, the quick ones first."""
    pick_device(chosen.device)
    clip = open_source(source, chosen)
    linear_positions(clip.times[:-1], len(styles), chosen.at)
    longest = max(scaled(clip.shape, chosen.size or PAINTING_SIZE))
    paintings = [images.load_style(style, longest).cpu() for style in styles]
    masks = None if chosen.mask is None else open_masks(chosen.mask, clip, chosen.frames)

    name = choose_model(frame_shape(clip, chosen, STABLE_DIFFUSION.size), chosen)
    backbone = load_backbone(name, chosen.device, chosen.precision)
    family, recipe = backbone.family, chosen.recipe(backbone.family)
    shape = frame_shape(clip, chosen, LARGEST_FILM if recipe.footage else family.size)
    clip, easel = replace(clip, shape=shape), Easel(backbone, recipe)
    working = working_shape(shape, recipe, family)
    finest = max(working, canvases(recipe.brush, working)[-1])
    paintings = [cover(painting, finest) for painting in paintings]
    renderer = Renderer(easel, paintings, chosen.seed, faces_in(clip, easel))
    model = backbone.name, str(backbone.prompt.dtype), backbone.unet.conv_out.weight
    how = recipe, chosen.seed, working, renderer.faces
    checkpoints = Checkpoints(path, *model, *how, *paintings)
    film = Film(clip, renderer, chosen.window or family.window, masks, checkpoints)
    film.window = fitting_window(film, path)
    require_room(film, path)
    return film


@explaining_memory_errors()
@torch.no_grad()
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
    film = prepare(source, paintings, path, chosen)
    clip, model = film.clip, film.renderer.easel.backbone.name
    if output is not None:
        check_encodable(clip, output)
    timeline = unpaced(clip.times[:-1], film.renderer.paintings, chosen.at)
    if chosen.progress:
        print(announcement(film, timeline), file=console())
    with film.checkpoints.until_done(), showing_progress(film, timeline, chosen.progress) as count:
        timeline, frames = film.run(timeline)
        if output is None:
            kept = list(count(frames))
            clip = replace(clip, read=lambda _: map(from_levels, kept))
        else:
            workspace = film.checkpoints.folder
            save_video(map(from_levels, count(frames)), clip, output, chosen.force, workspace)
            clip = open_clip(output, frames=len(clip))
    return MorphResult(clip, timeline.positions.tolist(), model, path, inputs)
