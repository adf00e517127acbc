"""Time every feature beside its baseline, in one run. Run it on an otherwise idle machine.

python -m tools.speed [SECTION ...]

The inputs are samples that no default was tuned on. Lessons and their sliders are timed by
`tools.refresh`.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import torch
from torch.utils.flop_counter import FlopCounterMode

import stylelab
from stylelab.bench.records import environment
from stylelab.media.pixels import cover
from stylelab.options import DEFAULTS, PAPER, WINDOW
from stylelab.runtime import clock, pick_device
from stylelab.soyo import pacing
from stylelab.soyo.backbone import Backbone
from stylelab.soyo.hooks import last_decoder_layers
from stylelab.soyo.job import OVERLAP
from stylelab.soyo.pipeline import invert, pair_weights, sample
from stylelab.soyo.timeline import windows
from tests.oracles import SD15_LAYERS, SD15_SCHEDULE, PlainSoyo, authors_loop, sd15_unet

DEVICE = pick_device()
PHOTO, CLIP, *STYLES = map(stylelab.sample, ("cat", "pedestrians", "carpet", "samurai"))


def square(path: Path, size: int) -> torch.Tensor:
    return cover(stylelab.load_image(path), (size, size)).to(DEVICE)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median, after a warm-up if it is run more than once."""
    times = []
    for _ in range(repeats + (repeats > 1)):
        start = clock(DEVICE)
        work()
        times.append(clock(DEVICE) - start)
    return median(times[-repeats:])


def process(*arguments: object) -> str:
    """Wall time and peak memory of a fresh Python, imports included."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    # A small parent, since a child's peak starts from the size of the process that forked it.
    code = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=-3); "
    )
    code += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-S", "-c", code, sys.executable, *map(str, arguments)]
    peak = int(subprocess.check_output(command, stderr=quiet)) * (
        1 if sys.platform == "darwin" else 1024
    )
    return f"{time.perf_counter() - start:.2f} s, {peak / 1e9:.2f} GB"


command = partial(process, "-m", "stylelab")


def compare(name: str, ours: float, theirs: float, baseline: str, unit: str = "s") -> None:
    print(f"{name}: {ours:.4g} {unit}; {baseline}: {theirs:.4g} {unit}; {theirs / ours:.2f} times")


def startup() -> None:
    print("import stylelab:", process("-c", "import stylelab"))
    print("stylelab --help:", command("--help"))


def deform() -> None:
    from monai.losses import GlobalMutualInformationLoss

    content, style = square(PHOTO, 512), square(STYLES[0], 512)
    moving = style.clone().requires_grad_()
    ours = seconds(lambda: stylelab.mutual_information(content, moving).backward(), 61)
    theirs = seconds(lambda: GlobalMutualInformationLoss()(moving[None], content[None]).backward())
    compare("MI and its gradient, 512 px", ours, theirs, "MONAI")
    loops = stylelab.deform(content, style), authors_loop(content, style)
    compare("deform step, 512 px", *(seconds(partial(next, x)) for x in loops), "authors' loop")


def shuffle() -> None:
    for method, loss in (("sort", "mi"), ("patch", "mi"), ("patch", "mi+style")):
        how = {"method": method, "loss": loss, "progress": False}
        work = partial(stylelab.shuffle, square(PHOTO, 512), STYLES[0], **how)
        print(f"{method} {loss}, 512 px, Python: {seconds(work, 2):.2f} s")
    for shape in ((512, 512), (949, 1265), (3000, 4000)):
        photo = stylelab.save_image(cover(stylelab.load_image(PHOTO), shape), "photo.jpg", True)
        for method in ("sort", "patch"):
            cost = command(
                "shuffle", photo, STYLES[0], "-o", "out.jpg", "--force", "--method", method
            )
            print(f"{method}, {shape[1]} x {shape[0]}, command: {cost}")


def morph() -> None:
    clip = torch.stack([cover(frame, (256, 256)) for frame in stylelab.read_frames(CLIP, 256, 48)])
    run = partial(stylelab.morph, styles=STYLES, model="pocket", progress=False)
    run(clip[:3], preset="paper", steps=2)
    ours = seconds(partial(run, clip), 1)
    paper = seconds(partial(run, clip, preset="paper", window=48), 1)
    compare("morph, 48 frames of 256 x 256, pocket", ours, paper, "paper preset in one window")
    model = stylelab.load_backbone("pocket")
    config = SD15_SCHEDULE | {"prediction_type": "v_prediction"}
    plain = PlainSoyo(
        model.unet, config, model.prompt, last_decoder_layers(model.unet), PAPER.steps
    )
    latents = [model.encode(x) for x in (clip[:8], *(square(s, 256)[None] for s in STYLES))]
    theirs = seconds(partial(plain.morph, *latents, torch.linspace(0, 1, 8, device=DEVICE), 10), 1)
    compare("morph, 8 frames", seconds(partial(run, clip[:8]), 1), theirs, "plain transcription")


def growth() -> None:
    for frames in (24, 240):
        Path(f"in{frames}").mkdir()
        for i, frame in enumerate(stylelab.read_frames(CLIP, 128, 24)):
            for lap in range(frames // 24):
                stylelab.save_image(frame, f"in{frames}/{24 * lap + i}.png")
        cost = command("morph", f"in{frames}", *STYLES, "-o", f"{frames}.mp4", "--model", "pocket")
        print(f"morph, {frames} frames of 171 x 128, command: {cost}")
    for subset in ("2x2", "5x8"):
        cost = command("bench", "shuffle", "--methods", "sort", "--subset", subset, "-o", subset)
        print(f"bench shuffle, {subset} cases, command: {cost}")
    print("demo:", command("demo"))


class Unchanged:
    """Leaves the VAE out of the comparison, where both sides run it alike."""

    encode = decode = staticmethod(lambda z: z)


def sd15() -> None:
    """Full size, random weights. Timed on CUDA; elsewhere the operations are counted."""
    device = DEVICE if DEVICE.type == "cuda" else torch.device("meta")
    with device:
        unet, prompt = sd15_unet().half().requires_grad_(False), torch.randn(1, 77, 768).half()
        z, weights = torch.randn(48, 4, 64, 64), pair_weights(torch.linspace(0, 1, 48))
    schedule = stylelab.load_backbone("pocket").schedule
    model = Backbone("sd15", unet, Unchanged(), 1, schedule, False, prompt)
    plain = PlainSoyo(unet, SD15_SCHEDULE, prompt, SD15_LAYERS, 1)
    recipe, look = replace(DEFAULTS["sd"], steps=1), plain.invert(z[:1], False)

    def cost(work: Callable[[], object]) -> float:
        if device.type == "cuda":
            return seconds(work)
        with FlopCounterMode(display=False) as counter:
            work()
        return counter.get_total_flops() / 1e12

    def step_costs(count: int, video: bool) -> tuple[float, float]:
        how = replace(recipe, cross_frame=video)
        content, style = invert(model, z[:count], how, video), invert(model, z[:1], how)
        down = partial(sample, model, content, [style, style], weights[:count], how)
        return cost(partial(invert, model, z[:count], how, video)), cost(lambda: list(down()))

    content, unit = plain.invert(z, True), "s" if device.type == "cuda" else "TFLOP"
    theirs = 50 * (
        cost(partial(plain.invert, z, True)) + 2 * cost(partial(plain.invert, z[:1], False))
    )
    theirs += 60 * cost(partial(plain.sample, content, look, look, weights[:, 1]))
    with patch("stylelab.soyo.backbone.finite", lambda x, _: x):  # Meta tensors hold no values.
        single = step_costs(1, False)[0]
        probes = 50 * single + pacing.PROBE_STEPS * step_costs(pacing.PROBES, False)[1]
        for window in (WINDOW["sd"], 48):
            spans = [len(w.span) for w in windows(48, window, OVERLAP)]
            frames = 50 * sum(spans.count(n) * sum(step_costs(n, True)) for n in set(spans))
            compare(
                f"SD 1.5, 48 frames, window {window}",
                frames + probes + 100 * single,
                theirs,
                "plain transcription",
                unit,
            )
            print(f"  pacing adds {probes / frames:.1%}")
        recorded = 50 * sum(x.nbytes for x in invert(model, z[:1], recipe).tokens.values())
    print(f"SD 1.5 records {recorded / 2**20:.0f} MiB an image")


SECTIONS = {f.__name__: f for f in (startup, deform, shuffle, morph, growth, sd15)}

if __name__ == "__main__":
    print(environment(DEVICE))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in sys.argv[1:] or SECTIONS:
            SECTIONS[name]()
