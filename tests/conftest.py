import threading
from contextlib import ExitStack
from http.server import HTTPServer

import pytest
import torch
from hypothesis import settings

import stylelab
from stylelab.ops.resize import cover
from stylelab.soyo import pipeline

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


@pytest.fixture(scope="module")
def serve():
    """Starts a local server with that handler, and gives its address."""
    with ExitStack() as running:

        def start(handler):
            server = running.enter_context(HTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever).start()
            running.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield start


@pytest.fixture
def pocket():
    """The one that `morph` would get now, which the loader may have made anew."""
    return stylelab.load_backbone("pocket", "cpu", "float32")


@pytest.fixture
def interrupt_at(monkeypatch):
    """Makes that call of `stylise` raise as Ctrl-C does, and lists what `note` sees at each."""

    def arrange(number, note=lambda: None):
        calls, stylise = [], pipeline.stylise

        def interrupted(*arguments, **controls):
            calls.append(note())
            if len(calls) == number:
                raise KeyboardInterrupt
            return stylise(*arguments, **controls)

        monkeypatch.setattr(pipeline, "stylise", interrupted)
        return calls

    return arrange


@pytest.fixture(scope="session")
def tiny_sd(tmp_path_factory):
    """A small pipeline with random weights, saved by diffusers in Stable Diffusion's layout."""
    from diffusers import AutoencoderKL, PNDMScheduler, StableDiffusionPipeline
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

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
    words = ["!", *map(str, range(1, 49406)), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = CLIPTokenizer({word: index for index, word in enumerate(words)}, [])
    folder = tmp_path_factory.mktemp("sd")
    parts = vae, CLIPTextModel(text), tokenizer, unet, scheduler, None, None
    StableDiffusionPipeline(*parts, requires_safety_checker=False).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def released_backbone(tmp_path_factory):
    """A folder as version 0.1's `stylelab train` wrote it, with random weights."""
    from diffusers import DDIMScheduler, UNet2DConditionModel
    from safetensors.torch import save_file

    from tests.oracles import SD15_SCHEDULE

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("released")
    UNet2DConditionModel(
        in_channels=24,
        out_channels=24,
        block_out_channels=(64, 96, 96),
        layers_per_block=(1, 2, 2),
        down_block_types=("DownBlock2D",) * 3,
        mid_block_type=None,
        up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=2,
        cross_attention_dim=8,
        norm_num_groups=8,
        time_embedding_dim=128,
        use_linear_projection=True,
    ).half().save_pretrained(folder / "unet")
    scheduler = DDIMScheduler(prediction_type="v_prediction", clip_sample=False, **SD15_SCHEDULE)
    scheduler.save_pretrained(folder / "scheduler")
    basis = torch.linalg.qr(torch.randn(48, 24)).Q.T.reshape(24, 3, 4, 4).contiguous()
    save_file({"basis": basis, "spread": torch.ones(24, 1, 1)}, folder / "codec.safetensors")
    return folder
