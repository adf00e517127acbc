"""Say how long a film will take, by counting the images that pass through the UNet."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from torch import Tensor
from tqdm import tqdm

from stylelab.beyond.canvases import canvases
from stylelab.beyond.passes import can_glance
from stylelab.film import even
from stylelab.film.stream import Film
from stylelab.film.timeline import Timeline
from stylelab.soyo.asdm import preview_steps

LAYOUT = "morph {percentage:3.0f}%|{bar}| {elapsed} so far, about {remaining} left"
SMOOTHING = 0.02  # Little of the newest rate, since windows finish in bursts.


def planned_calls(film: Film, timeline: Timeline) -> tuple[int, int]:
    """About how many images will pass through the UNet before the first frame, and for all."""
    recipe = film.recipe
    coats = len(canvases(recipe.brush, film.clip.shape))
    up = 0 if can_glance(recipe) else recipe.steps  # A glance leaves before the UNet's end.
    frame_up = (coats - 1 if film.clip.still else coats) * up
    count = sum(len(window.span) for window in film.plan)
    transitions = len(timeline.transitions())
    for_pacing = {
        "even": transitions * even.PROBES * coats * min(recipe.steps, even.PROBE_STEPS),
        "asdm": bool(transitions) * count * (frame_up + coats * preview_steps(recipe.steps)),
        "linear": 0,
    }
    for_styles = coats * up * len(film.renderer.paintings)
    return for_styles + for_pacing[recipe.pacing], count * (frame_up + coats * recipe.steps)


@contextmanager
def showing_progress(
    film: Film, timeline: Timeline, shown: bool
) -> Iterator[Callable[[Iterable[Tensor]], Iterator[Tensor]]]:
    """Gives a stage for the finished frames, which corrects the bar for work that was spared."""
    before, for_frames = planned_calls(film, timeline)
    how = {"bar_format": LAYOUT, "smoothing": SMOOTHING, "leave": False, "disable": not shown}
    with tqdm(total=before + for_frames, **how) as bar:

        def advance(_: object, inputs: tuple[Tensor, ...], __: object) -> None:
            bar.total = max(bar.total, bar.n + len(inputs[0]))
            bar.update(len(inputs[0]))

        def counted(frames: Iterable[Tensor]) -> Iterator[Tensor]:
            for done, frame in enumerate(frames, 1):
                bar.total = bar.n + for_frames * (1 - done / len(film.clip))
                yield frame

        with film.renderer.easel.backbone.unet.register_forward_hook(advance):
            yield counted
