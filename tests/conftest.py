import pytest
import torch
from hypothesis import settings

import stylelab
from stylelab.media.pixels import cover

settings.register_profile("quick", max_examples=15, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def picture():
    def load(name, height=64, width=None):
        return cover(stylelab.load_image(stylelab.sample(name)), (height, width or height))

    return load


@pytest.fixture(scope="session")
def pocket():
    return stylelab.load_backbone("pocket", "cpu", "float32")


@pytest.fixture(scope="session")
def tiny_sd(tmp_path_factory):
    """A small pipeline with random weights, saved by diffusers in Stable Diffusion's layout."""
    from diffusers import AutoencoderKL, PNDMScheduler, StableDiffusionPipeline
    from transformers import CLIPTextConfig, CLIPTextModel

    from tests.oracles import SD15_SCHEDULE, sd15_unet

    torch.manual_seed(0)
    text = CLIPTextConfig(
        hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2
    )
    vae = AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[8] * 4,
        norm_num_groups=4,
    )
    unet = sd15_unet(block_out_channels=[16] * 4, norm_num_groups=4, cross_attention_dim=16)
    scheduler = PNDMScheduler(skip_prk_steps=True, **SD15_SCHEDULE)
    folder = tmp_path_factory.mktemp("sd")
    StableDiffusionPipeline(
        vae, CLIPTextModel(text), None, unet, scheduler, None, None, requires_safety_checker=False
    ).save_pretrained(folder)
    return folder
