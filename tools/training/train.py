"""Train a pocket backbone inside SOYO's own pipeline, from scratch or from trained weights."""

import time
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from random import Random

import torch
from tqdm.auto import tqdm

from stylelab.media.samples import samples
from stylelab.models.features import vgg16
from stylelab.runtime import pick_device
from tools.training import folder
from tools.training.bank import DENOISED, OWN_STYLE, STYLE, Bank, Role, pictures_in
from tools.training.batches import draw_batch
from tools.training.learner import Learner
from tools.training.plan import Plan, plan_for
from tools.training.rollouts import collect
from tools.training.start import backbone_folder, new_backbone, trained_backbone
from tools.training.terms import Losses, denoising, pipeline_losses, total

SAVE_SECONDS = 60  # A round that ends sooner than this after a checkpoint writes none.


def seeded(seed: int) -> Random:
    torch.manual_seed(seed)
    return Random(seed)


def round_losses(
    learner: Learner, bank: Bank, style: Role, plan: Plan, steps: range
) -> Iterator[Losses]:
    """The losses of each step of one round, computed as the caller asks for them.

    A round is seeded by its first step, so a resumed run is the run that was never stopped.
    """
    rng = seeded(steps.start)
    backbone, layout = learner.backbone, plan.layout
    if steps.start < plan.denoising_steps:
        for _ in steps:
            images = bank.views(DENOISED, 3 * layout.pairs + layout.denoised, layout.size, rng)
            yield Losses({"denoising": denoising(backbone, images, rng)})
        return
    draw = partial(draw_batch, bank, style, layout, rng)
    for state in collect(backbone, draw, len(steps), rng):
        losses = pipeline_losses(backbone, learner.critics, state, rng)
        images = bank.views(DENOISED, layout.denoised, layout.size, rng)
        losses.terms["denoising"] = denoising(backbone, images, rng)
        yield losses


def optimise(learner: Learner, bank: Bank, style: Role, plan: Plan, done: int) -> Iterator[int]:
    """The loop. After each round it yields the number of steps done, for the caller to save."""
    with tqdm(desc="Training", total=plan.steps, initial=done, unit="step", smoothing=0.02) as bar:
        while done < plan.steps:
            steps = range(done, plan.round_end(done))
            for losses in round_losses(learner, bank, style, plan, steps):
                learner.update(losses, plan.rate(done), plan.average_share)
                done += 1
                bar.set_postfix(loss=f"{total(losses.terms).item():.2f}", refresh=False)
                bar.update()
            yield done


def photo_paths(photos: Path | None, paintings: list[Path], fine_tuning: bool) -> list[Path]:
    if photos is not None:
        return pictures_in(Path(photos).expanduser())
    return list(samples("photos").values()) if fine_tuning else paintings


def train(
    images: Path,
    output: Path,
    *,
    scale: float = 1.0,
    device: str = "auto",
    start: str | None = None,
    photos: Path | None = None,
) -> None:
    """Train on the styles in the folder `images`, into a new folder or one to resume.

    `scale` multiplies the steps. `start` is "pocket" or a backbone's folder, to fine-tune it.
    `photos` is a folder of pictures to practise stylising. Without it, those are the `images`
    themselves or, in fine-tuning, the bundled photos.
    """
    output = Path(output).expanduser()
    where = pick_device(device)
    origin = None if start is None else backbone_folder(start)
    plan = plan_for(where, scale, fine_tuning=origin is not None)
    paintings = pictures_in(Path(images).expanduser())
    contents = photo_paths(photos, paintings, fine_tuning=origin is not None)
    settings = {
        "the starting weights": origin
        and folder.fingerprint(sorted(origin.glob("unet/*.safetensors"))),
        "the images": folder.fingerprint(paintings),
        "the photos": folder.fingerprint(contents),
        "the scale or the device": asdict(plan),
    }
    checkpoint = folder.read_checkpoint(output, settings)

    bank = Bank(contents, paintings, plan.generated_styles, where)
    vgg16(bank.device)  # A failed download should not wait until denoising is over.
    rng = seeded(0)
    learner = Learner(trained_backbone(origin, where) if origin else new_backbone(bank, rng))
    folder.prepare(output)
    done = 0
    if checkpoint:
        learner.load_state_dict(checkpoint["learner"])
        done = checkpoint["step"]
        folder.export(output, learner)  # The last run may have stopped in the middle of this.

    saved_at = time.monotonic()
    for step in optimise(learner, bank, OWN_STYLE if origin else STYLE, plan, done):
        if step == plan.steps or time.monotonic() - saved_at >= SAVE_SECONDS:
            folder.save(output, learner, settings, step)
            saved_at = time.monotonic()
