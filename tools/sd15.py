"""What SD 1.5 costs at full size, with random weights: timed on CUDA, and counted elsewhere."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import torch
from torch.utils.flop_counter import FlopCounterMode

from stylelab.film import even
from stylelab.models.hooks import own_frame
from stylelab.models.memory import windows
from stylelab.options import STABLE_DIFFUSION
from stylelab.painting.painter import Batch, Painter
from stylelab.soyo import asdm
from stylelab.soyo.attention import cross_frame
from stylelab.soyo.ddim import invert
from stylelab.soyo.pipeline import pair_weights, stylise
from tests.counting import FUSED, Card, card_of, full_size_sd15, weight_bytes
from tests.oracles import SD15_LAYERS, SD15_SCHEDULE, PlainSoyo, sd15_unet
from tools.timing import DEVICE, compare, seconds

Work = Callable[[], object]
TIMED = DEVICE.type == "cuda"
WHERE = DEVICE if TIMED else torch.device("meta")
RECIPE, FRAMES = STABLE_DIFFUSION.recipe, 48


class Unchanged:
    """Leaves the VAE out of the comparison, where both sides run it alike."""

    scale = 1
    encode = staticmethod(lambda z: z)


def teraflops(work: Work) -> float:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops() / 1e12


def terabytes(work: Work) -> float:
    with FUSED, Card() as counter:
        work()
    return counter.moved / 1e12


def sd15_speed() -> None:
    timed = {"s": partial(seconds, repeats=9)}
    for unit, cost in (timed if TIMED else {"TFLOP": teraflops, "TB": terabytes}).items():
        against_the_paper(cost, unit)


@torch.no_grad()
def against_the_paper(cost: Callable[[Work], float], unit: str) -> None:
    """One step each way stands for all of them."""
    with WHERE:
        model, z = full_size_sd15(Unchanged()), torch.randn(FRAMES, 4, 64, 64)
    model.decode = lambda z, _: z
    weights = pair_weights(torch.linspace(0, 1, FRAMES)).to(WHERE)

    @cache
    def step_costs(count: int, video: bool) -> tuple[float, float]:
        attention = cross_frame if video else own_frame
        up = partial(invert, model, z[:count], [1], attention)
        styles = [invert(model, z[:1], [1])] * 2
        return cost(up), cost(partial(stylise, model, up(), styles, weights[:count], attention))

    with WHERE:
        unet = sd15_unet().half().requires_grad_(False)  # With diffusers' own processors.
    plain, steps = PlainSoyo(unet, SD15_SCHEDULE, model.prompt, SD15_LAYERS, 1), RECIPE.steps
    content, style = plain.invert(z, True), plain.invert(z[:1], False)
    up = cost(partial(plain.invert, z, True)) + 2 * cost(partial(plain.invert, z[:1], False))
    down = cost(partial(plain.sample, content, style, style, weights[:, 1]))
    theirs = steps * up + (steps + asdm.preview_steps(steps)) * down
    together = steps * step_costs(3, False)[0]  # The two styles, and the frame that pacing probes.
    rounds = even.ROUGH, even.PROBES - even.ROUGH
    probes = even.PROBE_STEPS * sum(step_costs(count, False)[1] for count in rounds)
    for window in (STABLE_DIFFUSION.window, FRAMES):
        spans = [span.stop - span.start for span, _ in windows(FRAMES, window, RECIPE.overlap)]
        frames = steps * sum(sum(step_costs(count, True)) for count in spans)
        name = f"SD 1.5, {FRAMES} frames, window {window}"
        compare(name, frames + probes + together, theirs, "plain transcription", unit)


def sd15_memory() -> None:
    """A whole window of 16:9 between two styles, from pixels to pixels, on a card of 7 GB."""
    count, steps = STABLE_DIFFUSION.window + 2 * RECIPE.overlap, 2
    with torch.device("meta"):
        model = full_size_sd15()
        frames = torch.rand(count, 3, 512, 910)
    paintings = list(torch.rand(2, 3, 512, 910))
    painter = Painter(model, replace(RECIPE, steps=steps), paintings)
    with card_of(7e9, model) as card:
        painter.paint(Batch(frames, pair_weights(torch.linspace(0, 1, count))))
    records = card.host_peak * RECIPE.steps / steps
    print(
        f"SD 1.5, {count} frames of 910 x 512: weights {weight_bytes(model) / 1e9:.1f} GB and "
        f"working memory {card.peak / 1e9:.1f} GB on the card; {records / 1e9:.1f} GB on the host"
    )
