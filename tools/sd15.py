"""What SD 1.5 costs at full size, with random weights: timed on CUDA, and counted elsewhere."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any
from unittest.mock import patch
from weakref import WeakKeyDictionary

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

import stylelab
from stylelab.beyond.passes import come_down, go_up, steering
from stylelab.film import even
from stylelab.film.windows import OVERLAP, windows
from stylelab.models.backbone import Backbone
from stylelab.models.stable_diffusion import VaeCodec
from stylelab.options import STABLE_DIFFUSION
from stylelab.soyo import asdm
from stylelab.soyo.ddim import sample
from stylelab.soyo.pipeline import pair_weights
from tests.oracles import SD15_LAYERS, SD15_SCHEDULE, PlainSoyo, sd15_unet
from tools.timing import DEVICE, compare, seconds

Work = Callable[[], object]
TIMED = DEVICE.type == "cuda"
WHERE = DEVICE if TIMED else torch.device("meta")
RECIPE, FRAMES = replace(STABLE_DIFFUSION.recipe, steady=False), 48
UNCHECKED = patch("stylelab.models.backbone.finite", lambda x, _: x)  # Meta tensors hold no values.
# A fused kernel reads Q, K and V, and never stores the attention matrix, as meta's stand-in would.
FUSED = patch(
    "torch.nn.functional.scaled_dot_product_attention",
    lambda q, k, v, **_: q + (k.sum() + v.sum()),
)


class Unchanged:
    """Leaves the VAE out of the comparison, where both sides run it alike."""

    scale = 1
    encode = decode = staticmethod(lambda z: z)


def tensors(nested: Any) -> list[torch.Tensor]:
    return [x for x in tree_leaves(nested) if isinstance(x, torch.Tensor)]


class Bytes(TorchDispatchMode):
    """The most that tensors made inside it hold at one time, and all that is read or written."""

    def __init__(self) -> None:
        super().__init__()
        self.live: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self.peak = self.moved = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        for x in tensors(result):
            self.live[x.untyped_storage()] = x.untyped_storage().nbytes()
        self.peak = max(self.peak, sum(self.live.values()))
        if not func.is_view and func is not torch.ops.aten._unsafe_view.default:
            touched = tensors([args, result])
            self.moved += sum(min(x.nbytes, x.untyped_storage().nbytes()) for x in touched)
        return result


def backbone(codec: Any) -> Backbone:
    unet, prompt = sd15_unet().half().requires_grad_(False), torch.randn(1, 77, 768).half()
    schedule = stylelab.load_backbone("pocket", "cpu").schedule
    return Backbone("sd15", STABLE_DIFFUSION, unet, codec, schedule, False, prompt)


def teraflops(work: Work) -> float:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops() / 1e12


def terabytes(work: Work) -> float:
    with FUSED, Bytes() as counter:
        work()
    return counter.moved / 1e12


def sd15_speed() -> None:
    for unit, cost in ({"s": seconds} if TIMED else {"TFLOP": teraflops, "TB": terabytes}).items():
        against_the_paper(cost, unit)


@UNCHECKED
def against_the_paper(cost: Callable[[Work], float], unit: str) -> None:
    """One step each way stands for all of them."""
    with WHERE:
        model, z = backbone(Unchanged()), torch.randn(FRAMES, 4, 64, 64)
        weights = pair_weights(torch.linspace(0, 1, FRAMES))

    @cache
    def step_costs(count: int, video: bool) -> tuple[float, float]:
        how = replace(RECIPE, steps=1, cross_frame=video)
        content, style = go_up(model, z[:count], how, video), go_up(model, z[:1], how)
        steered = steering(model, content, [style, style], weights[:count], how)
        down = partial(sample, model, content, *steered)
        return cost(partial(go_up, model, z[:count], how, video)), cost(lambda: list(down()))

    plain, steps = PlainSoyo(model.unet, SD15_SCHEDULE, model.prompt, SD15_LAYERS, 1), RECIPE.steps
    content, style = plain.invert(z, True), plain.invert(z[:1], False)
    up = cost(partial(plain.invert, z, True)) + 2 * cost(partial(plain.invert, z[:1], False))
    down = cost(partial(plain.sample, content, style, style, weights[:, 1]))
    theirs = steps * up + (steps + asdm.preview_steps(steps)) * down
    single = steps * step_costs(1, False)[0]
    probes = single + even.PROBE_STEPS * step_costs(even.PROBES, False)[1]
    for window in (STABLE_DIFFUSION.window, FRAMES):
        spans = [len(w.span) for w in windows(FRAMES, window, OVERLAP)]
        frames = steps * sum(sum(step_costs(count, True)) for count in spans)
        name = f"SD 1.5, {FRAMES} frames, window {window}, of which pacing {probes / frames:.1%}"
        compare(name, frames + probes + 2 * single, theirs, "plain transcription", unit)


@UNCHECKED
def sd15_memory() -> None:
    """One window between two styles, from pixels to pixels, with the weights."""
    from diffusers import AutoencoderKL

    blocks = [("DownEncoderBlock2D",) * 4, ("UpDecoderBlock2D",) * 4, (128, 256, 512, 512)]
    count, recipe = STABLE_DIFFUSION.window + 2 * OVERLAP, replace(RECIPE, steps=2)
    with torch.device("meta"):
        vae = AutoencoderKL(3, 3, *blocks, layers_per_block=2).requires_grad_(False)
        model = backbone(VaeCodec(vae))
        frames, weights = torch.rand(count, 3, 512, 512), torch.rand(count, 2)
    with FUSED, Bytes() as held:
        styles = [go_up(model, frames[:1], recipe) for _ in range(2)]
        come_down(model, go_up(model, frames, recipe, video=True), styles, weights, recipe)
    a_step = sum(x.nbytes for x in styles[0].tokens.values()) / recipe.steps
    parts = {
        "weights": sum(w.nbytes for net in (model.unet, vae) for w in net.parameters()),
        "records": (count + 2) * RECIPE.steps * a_step,
        "working memory": held.peak - (count + 2) * recipe.steps * a_step,
    }
    sizes = ", ".join(f"{name} {size / 1e9:.1f} GB" for name, size in parts.items())
    print(f"SD 1.5, a window of {count} frames: {sum(parts.values()) / 1e9:.1f} GB ({sizes})")
