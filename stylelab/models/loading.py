"""From a name or a folder to a backbone."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from stylelab.limits import free_addresses
from stylelab.media.samples import DATA
from stylelab.models import pocket, stable_diffusion
from stylelab.models.backbone import Backbone
from stylelab.models.schedule import Schedule
from stylelab.options import POCKET, STABLE_DIFFUSION, Diffusing, option_name
from stylelab.runtime import LOCK, brief_errors, fast_dtype, first_sentence, pick_device, root_cause

SOURCES = {"pocket": str(DATA / "pocket"), "sd15": stable_diffusion.SD15}
LIBRARY_ADDRESSES = 1e9  # Bytes that diffusers maps. With fewer, importing it can crash Python.


def read_unet(source: str, dtype: torch.dtype) -> Any:
    from diffusers import UNet2DConditionModel

    how = stable_diffusion.how_to_read(source, "unet")
    unet = UNet2DConditionModel.from_pretrained(source, torch_dtype=dtype, **how)
    if unet.config.addition_embed_type or unet.config.in_channels != unet.config.out_channels:
        raise ValueError("it is not a text-to-image model like Stable Diffusion 1 or 2")
    return unet.requires_grad_(False)


@lru_cache(maxsize=2)
def read_backbone(name: str, device: torch.device, dtype: torch.dtype, saved: tuple) -> Backbone:
    """`saved` is when a folder's files were written, so that new ones are not read from cache."""
    if free_addresses() < LIBRARY_ADDRESSES:
        raise MemoryError("`ulimit -v` leaves no room to load a model; raise it by 1 GB or more")
    from diffusers import DDIMScheduler

    source = SOURCES.get(name, name)
    # Whatever sampler the model came with, its config has the noise schedule it was trained on.
    scheduler = DDIMScheduler.from_pretrained(source, subfolder="scheduler")
    schedule = Schedule(scheduler.alphas_cumprod.tolist(), scheduler.config.steps_offset)
    predicts_v = scheduler.config.prediction_type == "v_prediction"
    unet = read_unet(source, dtype)
    codec: torch.nn.Module
    if (codec_file := Path(source, "codec.safetensors")).exists():  # The pocket folder format.
        family = POCKET
        codec = pocket.PatchCodec(**load_file(codec_file)).to(device)
        prompt = torch.zeros(1, 1, pocket.CONTEXT)
    else:
        family = STABLE_DIFFUSION
        codec = stable_diffusion.read_vae(source, device)
        prompt = stable_diffusion.empty_prompt(source)
    return Backbone(name, family, unet, codec, schedule, predicts_v, prompt.to(device, dtype))


def dtype_of(precision: str, device: torch.device) -> torch.dtype:
    return fast_dtype(device) if precision == "auto" else getattr(torch, precision)


def cause_of(error: Exception, name: str) -> str:
    """diffusers blames a failed download on the first file that it asked for."""
    root = root_cause(error)
    if root is error or Path(SOURCES.get(name, name)).is_dir():
        return first_sentence(error)
    without_file = re.sub(r"/resolve/[^\s':]*", "", first_sentence(root))
    return f"it is not a folder here, and the download failed: {without_file}"


@brief_errors()
def load_backbone(
    model: str | os.PathLike[str] = Diffusing.model,
    device: str | torch.device = Diffusing.device,
    precision: str = Diffusing.precision,
) -> Backbone:
    """Load pocket (which `auto` means), sd15, a hub id or a folder."""
    where = pick_device(device)
    name = "pocket" if model == "auto" else os.fspath(model)
    dtype = dtype_of(precision, where)
    try:
        files = [*Path(name).glob("*.safetensors"), *Path(name).glob("*/*.*")]
        saved = tuple(file.stat().st_mtime_ns for file in files if name not in SOURCES)
        with LOCK, torch.device("cpu"), catch_warnings(action="ignore"):  # diffusers warns a lot.
            return read_backbone(name, where, dtype, saved)
    except (OSError, ValueError, SafetensorError) as error:
        cause = cause_of(error, name)
        remedy = f"check the name and the connection, or use {option_name('model', 'pocket')}"
        raise OSError(f"could not load the model {name} ({cause}); {remedy}") from error
