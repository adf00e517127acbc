"""`stylelab.morph`: from files to a film and back."""

import shutil
import sys
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from stylelab.api.result import MorphResult
from stylelab.beyond.canvases import canvases
from stylelab.beyond.coats import Easel
from stylelab.beyond.faces import find_faces
from stylelab.film.progress import showing_progress
from stylelab.film.renderer import Renderer
from stylelab.film.resume import Checkpoints
from stylelab.film.stream import Film
from stylelab.film.timeline import linear_positions, unpaced
from stylelab.film.windows import OVERLAP
from stylelab.media import images
from stylelab.media.clips import Clip, ClipSource, even_times, open_clip
from stylelab.media.encode import KINDS, save_video
from stylelab.media.files import PathLike, check_output
from stylelab.media.images import ImageSource
from stylelab.media.pixels import on_white
from stylelab.media.probe import FPS
from stylelab.models.loading import load_backbone
from stylelab.ops.resize import Shape, area_of, cover, resize, scaled
from stylelab.options import FAMILIES, PAPER, STABLE_DIFFUSION, MorphOptions, spelt
from stylelab.runtime import explaining_memory_errors, pick_device, require_memory, smaller

LARGEST_SIZE = max(family.size for family in FAMILIES)
LONGEST_STILL = 86_400  # Seconds that `at` may make a still last.
LATE = 0.5  # Seconds by which `at` may overrun a clip.
DISK_BYTES = 4  # For each pixel of each frame, while it waits to be encoded.


def open_source(source: ClipSource, chosen: MorphOptions) -> Clip:
    clip = open_clip(source, frames=chosen.frames)
    end = chosen.at[-1] if chosen.at else 0
    if chosen.frames or not 0 < end < LONGEST_STILL:
        return clip
    if clip.still:
        return replace(clip, times=even_times(round(end * FPS) + 1))
    if end > clip.times[-1] + LATE:
        raise ValueError(f"{spelt('at')} runs past the clip's end at {clip.times[-1]:.2f} seconds")
    return clip


def frame_shape(clip: Clip, chosen: MorphOptions, at_most: int) -> Shape:
    """The size asked for; or else the clip's own, with a shorter side of `at_most`."""
    return scaled(clip.shape, chosen.size or min(at_most, *clip.shape))


def choose_model(clip: Clip, chosen: MorphOptions) -> PathLike:
    """`auto` is pocket, except for the paper's method on a card with room for the paper's model."""
    if chosen.model != "auto":
        return chosen.model
    device, family = pick_device(chosen.device), STABLE_DIFFUSION
    if chosen.preset != "paper" or device.type != "cuda":
        return "pocket"
    frames = min(len(clip), (chosen.window or family.window) + 2 * OVERLAP)
    pixels = (frames + 2) * area_of(frame_shape(clip, chosen, family.size))  # With two styles.
    needed = family.card_bytes_for(pixels, chosen.steps or PAPER.steps)
    free, _ = torch.cuda.mem_get_info(device)
    # What torch holds already, such as the model from a last call, is ours to use again.
    return "sd15" if needed <= free + torch.cuda.memory_reserved(device) else "pocket"


def require_room(film: Film, canvas: Shape, path: Path | None) -> None:
    backbone, clip = film.renderer.easel.backbone, film.clip
    if backbone.device.type == "cpu":
        pixels = min(film.window, len(clip)) * area_of(canvas)
        require_memory(backbone.family.bytes_for(pixels, film.recipe.steps))
    needed = DISK_BYTES * area_of(clip.shape) * len(clip)
    if path and needed > shutil.disk_usage(path.parent).free:
        raise OSError(f"{path}: the work needs {needed / 1e9:.1f} GB of free disk; {smaller()}")


def prepare(
    source: ClipSource, styles: Sequence[ImageSource], path: Path | None, chosen: MorphOptions
) -> Film:
    """Read and check every input, the quick ones first."""
    pick_device(chosen.device)
    clip = open_source(source, chosen)
    linear_positions(clip.times[:-1], len(styles), chosen.at)
    longest = max(scaled(clip.shape, chosen.size or LARGEST_SIZE))
    paintings = [images.load_style(style, longest).cpu() for style in styles]
    largest = frame_shape(clip, chosen, LARGEST_SIZE)
    mask = None if chosen.mask is None else images.load_mask(chosen.mask, largest).cpu()

    backbone = load_backbone(choose_model(clip, chosen), chosen.device, chosen.precision)
    family, recipe = backbone.family, chosen.recipe(backbone.family)
    clip = replace(clip, shape=frame_shape(clip, chosen, family.size))
    mask = None if mask is None else resize(mask, clip.shape, "bilinear")
    finest = max(clip.shape, canvases(recipe.brush, clip.shape)[-1])
    paintings = [cover(painting, finest) for painting in paintings]
    faces = None
    if clip.still and recipe.brush:  # In a video the detector would come and go, and flicker.
        faces = find_faces(on_white(next(clip.frames()))).to(backbone.device)
    renderer = Renderer(Easel(backbone, recipe), paintings, chosen.seed, faces)
    model = backbone.name, str(backbone.prompt.dtype), backbone.unet.conv_out.weight
    checkpoints = Checkpoints(path, *model, recipe, chosen.seed, clip.shape, faces, *paintings)
    film = Film(clip, renderer, chosen.window or family.window, mask, checkpoints)
    require_room(film, finest, path)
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
    inputs = images.file_names([*images.one_or_several(source), *paintings, chosen.mask])
    path = None if output is None else check_output(output, KINDS, chosen.force, inputs)
    film = prepare(source, paintings, path, chosen)
    clip, backbone = film.clip, film.renderer.easel.backbone
    if chosen.progress:
        height, width = clip.shape
        model = f"model {backbone.name} on {backbone.device}"
        print(f"{len(clip)} frames, {width} x {height}, {model}", file=sys.stderr)
    timeline = unpaced(clip.times[:-1], film.renderer.paintings, chosen.at)
    with showing_progress(film, timeline, chosen.progress) as counted:
        timeline = film.paced(timeline)
        frames = deque(counted(film.frames(timeline)), None if output is None else 0)
    if output is None:
        clip = replace(clip, read=lambda _: iter(frames))
    else:  # Every window is on disk by now, so this second pass only encodes.
        save_video(film.frames(timeline), clip, output, chosen.force)
        film.checkpoints.clear()
        clip = open_clip(output, frames=len(clip))
    return MorphResult(clip, timeline.positions.tolist(), backbone.name, path, inputs)
