import os
import shutil

import pytest
import torch
from diffusers import DDIMInverseScheduler, DDIMScheduler, StableDiffusionPipeline

import stylelab
from stylelab.bench.metrics import psnr
from stylelab.models.gram import gram_distance, grams
from stylelab.models.hooks import last_decoder_layers
from stylelab.models.schedule import CLEAN
from stylelab.models.stable_diffusion import empty_prompt
from stylelab.soyo.attention import cross_frame
from stylelab.soyo.ddim import generate, invert
from stylelab.soyo.pipeline import pair_weights, soyo, stylise
from tests.oracles import SD15_LAYERS, SD15_SCHEDULE, PlainSoyo, sd15_unet


def test_the_right_five_layers_at_full_size():
    with torch.device("meta"):
        unet = sd15_unet()
    assert sum(p.numel() for p in unet.parameters()) == 859_520_964
    assert last_decoder_layers(unet) == SD15_LAYERS


def test_a_pipeline_in_sds_layout_loads_as_diffusers_loads_it(tiny_sd, picture):
    ours = stylelab.load_backbone(tiny_sd, "cpu", "float32")
    theirs = StableDiffusionPipeline.from_pretrained(tiny_sd, tokenizer=None)
    prompt = theirs.text_encoder(torch.tensor([[49406] + [49407] * 76])).last_hidden_state
    image = picture("cat", 64, 40)[None]
    z = theirs.vae.encode(image * 2 - 1).latent_dist.mode() * 0.18215
    assert ours.family.name == "sd" and ours.scale == 8
    assert torch.allclose(empty_prompt(str(tiny_sd)), prompt)
    assert torch.allclose(ours.encode(image), z, atol=1e-5)
    assert torch.allclose(ours.noise(z, 501), theirs.unet(z, 501, prompt).sample, atol=1e-4)
    other = torch.randn_like(prompt)
    assert torch.allclose(ours.unet(z, 1, other)[0], theirs.unet(z, 1, other)[0], atol=1e-4)
    decoded = (theirs.vae.decode(z / 0.18215).sample / 2 + 0.5).clamp(0, 1)
    assert torch.allclose(ours.decode(z), decoded, atol=1e-4)
    result = stylelab.morph(
        picture("cat", 45, 70), [image[0], 1 - image[0]], model=tiny_sd, frames=3, steps=2
    )
    assert result.frames.shape == (3, 3, 45, 70)


def test_sd_2s_padding_and_a_mix_of_variants(tiny_sd, tmp_path):
    folder = shutil.copytree(tiny_sd, tmp_path / "sd2")
    theirs = StableDiffusionPipeline.from_pretrained(folder)
    theirs.tokenizer.pad_token = "!"
    theirs.tokenizer.save_pretrained(folder / "tokenizer")
    [weights] = folder.glob("unet/*.safetensors")
    weights.rename(weights.with_suffix(".fp16.safetensors"))
    prompt = theirs.text_encoder(torch.tensor([[49406, 49407] + [0] * 75])).last_hidden_state
    assert torch.allclose(stylelab.load_backbone(folder, "cpu", "float32").prompt, prompt)


@pytest.mark.parametrize("steps", [7, 50])
def test_ddim_equals_diffusers_in_both_directions(steps, tiny_sd):
    schedule = stylelab.load_backbone(tiny_sd, "cpu", "float32").schedule
    down, up = (
        s(clip_sample=False, **SD15_SCHEDULE) for s in (DDIMScheduler, DDIMInverseScheduler)
    )
    down.set_timesteps(steps)
    up.set_timesteps(steps)
    timesteps, (z, epsilon) = schedule.timesteps(steps), torch.randn(2, 1, 4, 8, 8)
    assert timesteps == up.timesteps.tolist() == down.timesteps.tolist()[::-1]
    for low, t in zip([CLEAN, *timesteps], timesteps, strict=False):
        assert torch.allclose(
            schedule.move(z, epsilon, t, low), down.step(epsilon, t, z)[0], atol=1e-4
        )
        assert torch.allclose(
            schedule.move(z, epsilon, low, t), up.step(epsilon, t, z)[0], atol=1e-4
        )


@pytest.mark.parametrize("which", ["pocket", "sd"])
def test_the_pipeline_equals_a_plain_transcription(which, pocket, tiny_sd, picture):
    model = pocket if which == "pocket" else stylelab.load_backbone(tiny_sd, "cpu", "float32")
    frames = torch.stack(
        [picture(name, 64, 48) for name in ("cat", "coffee", "rocket", "astronaut")]
    )
    styles = [picture(name, 64, 48)[None] for name in ("mosaic", "starry_night")]
    alphas, timesteps = torch.tensor([0, 0.2, 0.7, 1]), model.schedule.timesteps(4)
    content = invert(model, frames, timesteps, cross_frame)
    inverted = [invert(model, style, timesteps) for style in styles]
    ours = stylise(model, content, inverted, pair_weights(alphas))
    config = SD15_SCHEDULE | {"prediction_type": "v_prediction" if which == "pocket" else "epsilon"}
    layers = last_decoder_layers(model.unet) if which == "pocket" else SD15_LAYERS
    plain = PlainSoyo(model.unet, config, model.prompt, layers, steps=4)
    theirs = plain.morph(*map(model.encode, (frames, *styles)), alphas)
    assert (ours - model.decode(theirs)).abs().max() < 1e-3 and ours.std() > 0.02


def test_the_paper_preset_is_the_paper(pocket, picture):
    frames = torch.stack([picture(name, 48) for name in ("cat", "coffee", "rocket", "astronaut")])
    paintings = torch.stack([picture(name, 48) for name in ("mosaic", "woodcut")])
    frames[0, :, :8], frames[0, :, -8:] = 0, 0  # The paper knows nothing of bars.
    how = {"model": "pocket", "device": "cpu", "precision": "float32", "progress": False}
    command = stylelab.morph(frames, paintings, preset="paper", steps=5, **how)
    assert (command.frames - soyo(pocket, frames, paintings, steps=5)).abs().max() < 0.6 / 255


def test_windows_move_the_paper_preset_by_a_few_levels(pocket, picture):
    """Each cross-frame layer reaches one frame further, and a window borrows only one."""
    frames = torch.stack(list(stylelab.read_frames(stylelab.sample("cockatoo"), 48, 12)))
    paintings = torch.stack([picture(name, *frames.shape[2:]) for name in ("mosaic", "woodcut")])
    how = {"preset": "paper", "steps": 5, "device": "cpu", "precision": "float32"}
    paper = soyo(pocket, frames, paintings, steps=5)
    whole, windowed = (
        255 * (stylelab.morph(frames, paintings, window=n, **how).frames - paper).abs()
        for n in (12, None)
    )
    assert whole.max() < 0.6 < windowed.max() <= 4 and windowed.mean() < 0.3


def test_the_longest_schedule_rises_and_a_longer_one_is_refused(pocket):
    assert pocket.schedule.timesteps(999) == list(range(1, 1000))
    for steps in (0, 1000, 1001):
        with pytest.raises(ValueError, match="from 1 to 999"):
            pocket.schedule.timesteps(steps)


def check_round_trip_and_injection(model, picture, size, decibels):
    photo, style = (
        picture(name, size)[None].to(model.device) for name in ("coffee", "starry_night")
    )
    content, painting = (invert(model, x, model.schedule.timesteps(50)) for x in (photo, style))
    back = generate(model, content)
    injected = stylise(model, content, [painting], photo.new_ones(1, 1), adain_until=1000)
    assert psnr(back, photo) > decibels
    before, after = gram_distance(grams(torch.cat([back, injected])), grams(style))
    assert after < 0.9 * before


def test_pocket_round_trips_and_injection_alone_carries_style(pocket, picture):
    check_round_trip_and_injection(pocket, picture, 128, decibels=27)


@pytest.mark.sd15
def test_real_stable_diffusion_round_trips_and_stylises(picture):
    if not torch.cuda.is_available() and not os.environ.get("STYLELAB_SD15"):
        pytest.skip("slow without CUDA; set STYLELAB_SD15 to sd15 or to a folder to run it anyway")
    try:
        model = stylelab.load_backbone(os.environ.get("STYLELAB_SD15", "sd15"))
    except OSError as error:
        pytest.skip(str(error))
    check_round_trip_and_injection(model, picture, 512, decibels=22)


def test_a_model_that_fails_to_load_names_the_way_out(tmp_path):
    with pytest.raises(OSError, match="model='pocket'"):
        stylelab.load_backbone(tmp_path)
