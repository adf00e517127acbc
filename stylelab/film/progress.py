"""Say how long a film will take, by counting the images that pass through the UNet."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from tqdm import tqdm

from stylelab.film import even
from stylelab.film.stream import Film
from stylelab.film.timeline import Timeline
from stylelab.ops.resize import Shape, area_of, within
from stylelab.painting.canvases import canvases
from stylelab.painting.passes import can_glance
from stylelab.runtime import clock, console
from stylelab.soyo.asdm import preview_steps

LAYOUT = "morph {percentage:3.0f}%|{bar}| {elapsed} so far, about {remaining} left"
SMOOTHING = 0.02  # Little of the newest rate, since frames are finished in bursts.
KEY_SHARE = 0.2  # About how many of the frames turn out to be key frames.
GUESS_WEIGHT = 12  # Frames after which the count so far weighs as much as that guess.
TRIAL_SIDE = 192  # A CPU is timed on a canvas no larger, since its time grows with the pixels.
EXTRA = 1.5  # A coat of paint takes about this many times as long as its whole UNet calls.
FLOW_SECONDS = 0.1  # For each frame, on two cores.
PIXEL_SECONDS = 1.5e-7  # For each pixel of the result, to decode, move, finish and encode it.


def canvases_of(film: Film) -> list[Shape]:
    return canvases(film.recipe.brush, film.working(film.clip.shape))


def windowed_count(film: Film) -> int:
    """The frames of all the windows, with the borrowed ones."""
    return sum(len(window.span) for window in film.plan)


def painted_count(film: Film) -> float:
    """About how many frames the model will paint."""
    if film.recipe.steady:
        return 1 + KEY_SHARE * (len(film.clip) - 1)
    return windowed_count(film)


def planned_calls(film: Film, timeline: Timeline) -> tuple[float, float]:
    """About how many images will pass through the UNet before the first frame, and after."""
    recipe, coats = film.recipe, len(canvases_of(film))
    up = 0 if can_glance(recipe) else recipe.steps  # A glance leaves before the UNet's end.
    frame_up = (coats - 1 if film.clip.still else coats) * up
    transitions = len(timeline.transitions())
    previews = windowed_count(film) if transitions else 0
    for_pacing = {
        "even": transitions * even.PROBES * min(recipe.steps, even.PROBE_STEPS),
        "asdm": previews * (frame_up + coats * preview_steps(recipe.steps)),
        "linear": 0,
    }
    for_styles = coats * up * len(film.renderer.paintings)
    for_frames = painted_count(film) * (frame_up + coats * recipe.steps)
    return for_styles + for_pacing[recipe.pacing], for_frames


def seconds_for_a_call(film: Film) -> float:
    """On the average canvas, from a trial."""
    backbone, sizes = film.renderer.easel.backbone, canvases_of(film)
    trial = within(sizes[-1], TRIAL_SIDE) if backbone.device.type == "cpu" else sizes[-1]
    z = backbone.encode(torch.zeros(1, 3, *trial, device=backbone.device))
    backbone.noise(z, 1)  # The first call is slow.
    start = clock(backbone.device)
    backbone.noise(z, 1)
    seconds = clock(backbone.device) - start
    return seconds * sum(map(area_of, sizes)) / len(sizes) / area_of(trial)


def expected_seconds(film: Film, timeline: Timeline) -> float:
    extra = EXTRA if can_glance(film.recipe) else 1
    in_unet = extra * sum(planned_calls(film, timeline)) * seconds_for_a_call(film)
    return in_unet + len(film.clip) * (FLOW_SECONDS + PIXEL_SECONDS * area_of(film.clip.shape))


def in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} seconds"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} minutes"
    return f"{seconds / 3600:.1f} hours"


def announcement(film: Film, timeline: Timeline) -> str:
    height, width = film.clip.shape
    backbone = film.renderer.easel.backbone
    return (
        f"{len(film.clip)} frames, {width} x {height}, model {backbone.name} on {backbone.device}, "
        f"about {in_words(expected_seconds(film, timeline))}"
    )


@contextmanager
def showing_progress(
    film: Film, timeline: Timeline, shown: bool
) -> Iterator[Callable[[Iterable[Tensor]], Iterator[Tensor]]]:
    """Gives a stage for the finished frames, which corrects the plan by what they really took."""
    before, for_frames = planned_calls(film, timeline)
    guess = for_frames / len(film.clip)
    how = {"bar_format": LAYOUT, "smoothing": SMOOTHING, "leave": False, "disable": not shown}
    with tqdm(total=before + for_frames, file=console(), **how) as bar:

        def advance(_: object, inputs: tuple[Tensor, ...], __: object) -> None:
            bar.total = max(bar.total, bar.n + len(inputs[0]))
            bar.update(len(inputs[0]))

        def counted(frames: Iterable[Tensor]) -> Iterator[Tensor]:
            start, computed = bar.n, 0
            for done, frame in enumerate(frames, 1):
                calls = bar.n - start
                if calls:  # Until then, the frames are being resumed.
                    computed += 1
                for_each = (calls + GUESS_WEIGHT * guess) / (computed + GUESS_WEIGHT)
                bar.total = bar.n + for_each * (len(film.clip) - done)
                yield frame

        with film.renderer.easel.backbone.denoiser.register_forward_hook(advance):
            yield counted
