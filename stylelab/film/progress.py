"""Show how far a film has got, by counting the images that pass through the UNet."""

from collections.abc import Generator

from torch import Tensor
from tqdm import tqdm

from stylelab.film import even
from stylelab.film.stream import Film
from stylelab.runtime import console
from stylelab.soyo.asdm import preview_steps

LAYOUT = "morph {percentage:3.0f}%|{bar}| {elapsed} so far, about {remaining} left"
SMOOTHING = 0.02  # Little of the newest rate, since frames are finished in bursts.
KEY_SHARE = 0.2  # About how many of the frames turn out to be key frames.


def painted_count(film: Film) -> float:
    """About how many frames the model will paint, counting those that windows borrow."""
    recipe, count = film.recipe, len(film.clip)
    borrowed = 2 * recipe.overlap * ((count - 1) // film.window)
    return 1 + KEY_SHARE * (count - 1) if recipe.steady else count + borrowed


def planned_calls(film: Film) -> tuple[float, float]:
    """About how many images will pass through the UNet before the first frame, and after."""
    recipe, transitions = film.recipe, len(film.timeline.transitions())
    up = 0 if recipe.single_step else recipe.steps
    frame_up = 0 if film.clip.still else up
    before = up * len(film.painter.paintings)
    if recipe.pacing == "even":
        before += transitions * even.PROBES * min(recipe.steps, even.PROBE_STEPS)
    if recipe.pacing == "asdm" and transitions:
        before += len(film.clip) * (frame_up + preview_steps(recipe.steps))
    return before, len(film.resolutions) * painted_count(film) * (frame_up + recipe.steps)


def with_progress(film: Film) -> Generator[Tensor, None, None]:
    """The film's frames, after a line that says what is being made, and under a progress bar."""
    backbone, count = film.painter.backbone, len(film.clip)
    height, width = film.clip.shape
    model = f"model {backbone.name} on {backbone.device}"
    print(f"{count} frames, {width} x {height}, {model}", file=console())
    before, for_frames = planned_calls(film)
    how = {"bar_format": LAYOUT, "smoothing": SMOOTHING, "leave": False, "file": console()}
    bar = tqdm(total=before + for_frames, **how)

    def advance(_: object, inputs: tuple[Tensor, ...], __: object) -> None:
        bar.total = max(bar.total, bar.n + len(inputs[0]))
        bar.update(len(inputs[0]))

    with bar, backbone.unet.register_forward_hook(advance):
        for done, frame in enumerate(film.frames(), 1):
            bar.total = bar.n + for_frames * (1 - done / count)
            yield frame
