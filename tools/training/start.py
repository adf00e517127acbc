"""The backbone that training starts from: a new one, or a copy of a trained one."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from random import Random

import torch

from stylelab.media.samples import DATA
from stylelab.models.backbone import Backbone
from stylelab.models.hooks import self_attention_layers
from stylelab.models.loading import load_backbone
from stylelab.models.pocket import CONTEXT
from stylelab.models.schedule import Schedule
from stylelab.options import POCKET
from tools.training.architecture import build_scheduler, build_unet, fit_codec
from tools.training.bank import DENOISED, Bank

CODEC_VIEWS, CODEC_VIEW_SIZE = 256, 64  # What a new codec is fitted to.
DITHER = 1 / 255  # Gives every component some variance, even if the pictures are blank.
QUIET_OUTPUT = 0.1  # Scales the last layer, so that the first predictions are near zero.


def backbone_folder(start: str) -> Path:
    """Checked before loading, lest Stable Diffusion be downloaded only to be refused."""
    folder = DATA / "pocket" if start == "pocket" else Path(start).expanduser()
    if not (folder / "codec.safetensors").is_file():
        raise ValueError(f"--from takes pocket or a folder that the trainer wrote, not {start}")
    return folder


def trained_backbone(folder: Path, device: torch.device) -> Backbone:
    shared = load_backbone(folder, device, "float32")  # Loading is cached: others may hold this.
    return replace(shared, unet=deepcopy(shared.unet), codec=deepcopy(shared.codec))


@torch.no_grad()
def new_backbone(bank: Bank, rng: Random) -> Backbone:
    views = bank.views(DENOISED, CODEC_VIEWS, CODEC_VIEW_SIZE, rng).cpu()
    codec = fit_codec(views + DITHER * torch.randn_like(views))
    unet = build_unet()
    unet.conv_out.weight *= QUIET_OUTPUT
    for attention in self_attention_layers(unet).values():
        # With equal projections, like attends to like from the first step.
        torch.nn.init.orthogonal_(attention.to_q.weight)
        attention.to_k.weight.copy_(attention.to_q.weight)
    return Backbone(
        name="pocket",
        family=POCKET,
        unet=unet.to(bank.device, memory_format=torch.channels_last),
        codec=codec.to(bank.device),
        schedule=Schedule(build_scheduler().alphas_cumprod.tolist()),
        predicts_v=True,
        prompt=torch.zeros(1, 1, CONTEXT, device=bank.device),
    )
