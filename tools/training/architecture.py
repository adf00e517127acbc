"""The parts of a new pocket backbone: its codec, its UNet and its noise schedule."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.models.pocket import CONTEXT, PATCH, PatchCodec

CHANNELS = 24  # Of a latent: half of a patch's 48 numbers.


def fit_codec(images: Tensor) -> PatchCodec:
    patches = F.pixel_unshuffle(images * 2 - 1, PATCH).transpose(0, 1).flatten(1)
    variance, vectors = torch.linalg.eigh(patches @ patches.T / patches.shape[1])
    basis = vectors.T.flip(0)[:CHANNELS].reshape(CHANNELS, 3, PATCH, PATCH)
    # Half whitening: grain gets a say in the loss, yet layout still outlasts it under noise.
    return PatchCodec(basis.contiguous(), variance.flip(0)[:CHANNELS, None, None] ** 0.25)


def build_unet() -> Any:
    """Like Stable Diffusion's, its decoder ends in two levels of three attention layers."""
    from diffusers import UNet2DConditionModel

    return UNet2DConditionModel(
        in_channels=CHANNELS,
        out_channels=CHANNELS,
        block_out_channels=(96, 128, 160),
        layers_per_block=(1, 2, 2),
        down_block_types=("DownBlock2D",) * 3,
        mid_block_type=None,
        up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=2,
        cross_attention_dim=CONTEXT,
        norm_num_groups=8,
        time_embedding_dim=128,
        use_linear_projection=True,
    )


def build_scheduler() -> Any:
    """Stable Diffusion 1.5's noise schedule, with v-prediction."""
    from diffusers import DDIMScheduler

    return DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        prediction_type="v_prediction",
        clip_sample=False,
        set_alpha_to_one=False,
        steps_offset=1,
    )
