"""`stylelab.morph`: from files to a job and back."""

import base64
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from stylelab.beyond.canvases import canvases
from stylelab.beyond.coats import Easel
from stylelab.film.job import OVERLAP, Job
from stylelab.film.resume import Checkpoints
from stylelab.film.timeline import linear_positions
from stylelab.media import images
from stylelab.media.clips import FPS, Clip, ClipSource, open_clip
from stylelab.media.encode import KINDS, save_video
from stylelab.media.files import PathLike, check_output
from stylelab.media.images import ImageSource
from stylelab.media.pixels import on_white
from stylelab.models.backbone import load_backbone
from stylelab.ops.resize import Shape, cover, resize, scaled
from stylelab.options import PAPER, SIZE, WINDOW, MorphOptions, spelt
from stylelab.runtime import explaining_memory_errors, pick_device, require_memory, smaller

# For each pixel of a window: the UNet's working memory, and what each step of inversion records.
BYTES = {"pocket": (600, 30), "sd": (2500, 80)}
# What Stable Diffusion holds on a card: its weights, and so much a pixel of each frame and style.
SD_WEIGHTS, SD_PER_PIXEL = 2.5e9, 2600
LONGEST_PREVIEW = 600  # Frames. A longer result shows in a notebook as a film strip alone.


@dataclass(frozen=True, repr=False)
class MorphResult:
    clip: Clip
    positions: list[float]  # For each frame: 0 is the first style, 1 the second, and so on.
    model: str
    path: Path | None = None
    inputs: tuple[str, ...] = ()

    @cached_property
    def frames(self) -> Tensor:
        """(N, 3, H, W) on the CPU. If there was an `output`, they are read back from it."""
        return torch.stack([on_white(frame) for frame in self.clip.frames()])

    def save(self, path: PathLike, force: bool = False) -> Path:
        check_output(path, KINDS, force, self.inputs)
        return save_video(self.clip.frames(), self.clip, path, force)

    def __repr__(self) -> str:
        return "MorphResult({2} frames, {1} x {0})".format(*self.clip.shape, len(self.clip))

    def _repr_jpeg_(self) -> bytes:
        picks = set(torch.linspace(0, len(self.clip) - 1, 5, device="cpu").round().tolist())
        frames = [on_white(frame) for i, frame in enumerate(self.clip.frames()) if i in picks]
        return images.preview(torch.cat(frames, dim=2))

    def _repr_html_(self) -> str | None:
        if len(self.clip) > LONGEST_PREVIEW:
            return None
        with tempfile.TemporaryDirectory() as folder:
            data = base64.b64encode(self.save(Path(folder, "preview.mp4")).read_bytes()).decode()
        return f'<video controls loop muted autoplay src="data:video/mp4;base64,{data}"></video>'


@contextmanager
def showing_progress(job: Job, shown: bool) -> Iterator[None]:
    planned = job.planned_calls()
    layout = "morph {percentage:3.0f}%|{bar}| {elapsed} so far, about {remaining} left"
    with tqdm(
        total=planned, bar_format=layout, smoothing=0.02, leave=False, disable=not shown
    ) as bar:

        def advance(_: object, inputs: tuple[Tensor, ...], __: object) -> None:
            bar.total = max(planned - job.skipped_calls, bar.n + len(inputs[0]))
            bar.update(len(inputs[0]))

        with job.backbone.unet.register_forward_hook(advance):
            yield


def open_source(source: ClipSource, chosen: MorphOptions) -> Clip:
    clip = open_clip(source, frames=chosen.frames)
    if chosen.at and not chosen.frames and 0 < (end := chosen.at[-1]) < 86_400:
        if clip.still:
            return open_clip(source, frames=round(end * FPS) + 1)
        if end > clip.times[-1] + 0.5:
            raise ValueError(
                f"{spelt('at')} runs past the clip's end at {clip.times[-1]:.2f} seconds"
            )
    return clip


def frame_shape(clip: Clip, chosen: MorphOptions, at_most: int) -> Shape:
    """The size asked for; or else the clip's own, with a shorter side of `at_most`."""
    return scaled(clip.shape, chosen.size or min(at_most, *clip.shape))


def choose_model(clip: Clip, chosen: MorphOptions) -> PathLike:
    """`auto` is pocket, except for the paper's method on a card with room for the paper's model."""
    if chosen.model != "auto":
        return chosen.model
    device = pick_device(chosen.device)
    if chosen.preset != "paper" or device.type != "cuda":
        return "pocket"
    height, width = frame_shape(clip, chosen, SIZE["sd"])
    frames = min(len(clip), (chosen.window or WINDOW["sd"]) + 2 * OVERLAP)
    recorded = max(1, (chosen.steps or PAPER.steps) / PAPER.steps)
    needed = SD_WEIGHTS + SD_PER_PIXEL * recorded * (frames + 2) * height * width
    free, _ = torch.cuda.mem_get_info(device)
    # What torch holds already, such as the model from a last call, is ours to use again.
    return "sd15" if needed <= free + torch.cuda.memory_reserved(device) else "pocket"


def prepare(
    source: ClipSource, styles: Sequence[ImageSource], path: Path | None, chosen: MorphOptions
) -> tuple[Job, Any]:
    """Read and check every input, the quick ones first."""
    pick_device(chosen.device)
    clip = open_source(source, chosen)
    linear = linear_positions(clip.times[:-1], len(styles), chosen.at)
    longest = max(scaled(clip.shape, chosen.size or max(SIZE.values())))
    paintings = [images.load_style(style, longest).cpu() for style in styles]
    largest = frame_shape(clip, chosen, max(SIZE.values()))
    mask = None if chosen.mask is None else images.load_mask(chosen.mask, largest).cpu()
    backbone = load_backbone(choose_model(clip, chosen), chosen.device, chosen.precision)
    family, recipe = backbone.family.name, chosen.recipe(backbone.family)
    shape = frame_shape(clip, chosen, SIZE[family])
    mask = None if mask is None else resize(mask, shape, "bilinear")
    finest = max(shape, canvases(recipe.brush, shape)[-1])
    paintings, window = [cover(p, finest) for p in paintings], chosen.window or WINDOW[family]
    pixels, (working, recorded) = shape[0] * shape[1], BYTES[family]
    if backbone.device.type == "cpu":
        painted = min(window, len(clip)) * finest[0] * finest[1]
        require_memory(painted * (working + recorded * recipe.steps))
    if path and (needed := 4 * pixels * len(clip)) > shutil.disk_usage(path.parent).free:
        raise OSError(f"{path}: the work needs {needed / 1e9:.1f} GB of free disk; {smaller()}")
    model = (backbone.name, str(backbone.prompt.dtype), backbone.unet.conv_out.weight)
    checkpoints = Checkpoints(path, *model, recipe, chosen.seed, shape, mask, *paintings)
    clip = replace(clip, shape=shape)
    easel = Easel(backbone, recipe)
    return Job(easel, clip, paintings, window, mask, checkpoints, chosen.seed), linear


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
    many = isinstance(styles, list | tuple) or (isinstance(styles, Tensor) and styles.ndim == 4)
    paintings: list[Any] = list(styles) if many else [styles]  # type: ignore[arg-type]
    if not paintings:
        raise ValueError("give at least one style")
    sources = source if isinstance(source, list | tuple) else [source]
    inputs = images.file_names([*sources, *paintings, chosen.mask])
    path = None if output is None else check_output(output, KINDS, chosen.force, inputs)
    job, linear = prepare(source, paintings, path, chosen)
    clip, model = job.clip, job.backbone
    if chosen.progress:
        shape = "{1} x {0}".format(*clip.shape)
        print(f"{len(clip)} frames, {shape}, model {model.name} on {model.device}", file=sys.stderr)
    with showing_progress(job, chosen.progress):
        positions = job.paced(linear)
        frames = deque(job.frames(positions, linear), None if output is None else 0)
    if output is None:
        clip = replace(clip, read=lambda _: iter(frames))
    else:  # Every window is on disk by now, so this second pass only encodes.
        save_video(job.frames(positions, linear), clip, output, chosen.force)
        job.checkpoints.clear()
        clip = open_clip(output, frames=len(clip))
    return MorphResult(clip, positions.tolist(), model.name, path, inputs)
