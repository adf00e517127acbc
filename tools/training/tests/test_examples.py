from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import stylelab
from stylelab.models.hooks import own_frame
from stylelab.soyo import pipeline
from stylelab.soyo.ddim import invert, sample
from tools.training import terms
from tools.training.bank import OWN_STYLE, Bank
from tools.training.batches import MIDDLE, draw_batch
from tools.training.critics import build_critics
from tools.training.distances import overlap
from tools.training.marks import MEDIA
from tools.training.marks.canvas import SIDE
from tools.training.marks.strokes import contour_directions, trace
from tools.training.plan import Layout
from tools.training.rollouts import RECIPE, replay, roll_out


@pytest.fixture(scope="module")
def batch():
    torch.manual_seed(0)
    bank = Bank([stylelab.sample("cat")], [stylelab.sample("mosaic")], 1, torch.device("cpu"))
    layout = Layout(size=64, copies=1, shifts=1, unrelated=0, denoised=1)
    return draw_batch(bank, OWN_STYLE, layout, Random(0))


def test_contours_run_along_stripes():
    upright_stripes = np.tile(np.sin(np.arange(16.0)), (16, 1))
    assert contour_directions(upright_stripes) == pytest.approx(np.pi / 2)


def test_a_stroke_keeps_going_where_the_field_flips():
    field = np.zeros((8, 8))
    field[:, 2:] = np.pi
    [path] = trace(field, np.array([[0, 4]]), np.array([50]), np.zeros(1))
    assert path == pytest.approx(np.array([[x, 4] for x in range(0, 51, 10)]))


@pytest.mark.parametrize("medium", MEDIA)
def test_each_medium_redraws_its_subject(medium):
    subject = Image.open(stylelab.sample("cat")).resize((SIDE, SIDE))
    drawing = np.asarray(medium(subject, np.random.default_rng(1)), float)
    assert np.abs(drawing - np.asarray(subject)).mean() > 3
    assert drawing.std((0, 1)).max() > 10


def test_corners_say_where_copies_and_shifts_lie(batch):
    corners, subjects = batch.corners, batch.subjects
    for frame in (0, 1):
        copied = overlap(subjects[frame], corners[frame], MIDDLE)
        assert torch.equal(copied, overlap(batch.styles[0], MIDDLE, corners[frame]))
    shifted = overlap(subjects[2], corners[2], corners[3])
    assert torch.equal(shifted, overlap(subjects[3], corners[3], corners[2]))


def test_a_replayed_step_is_the_pipelines_own(pocket, batch, monkeypatch):
    # The trainer would otherwise round to bfloat16, where the pipeline here is in float32.
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    timesteps, recipe = [334, 667], replace(RECIPE, strength=0.7)
    frame = invert(pocket, batch.sources[3:], timesteps)
    style = invert(pocket, batch.styles[1:], timesteps)
    monkeypatch.setattr(pipeline, "generate", lambda *given: sample(*given[:-1]))  # Every step.
    steps = pipeline.stylise(pocket, frame, [style], torch.ones(1, 1), own_frame, strength=0.7)
    for state, step in zip(roll_out(pocket, batch, recipe, timesteps), steps, strict=True):
        replayed = replay(pocket, state).step
        torch.testing.assert_close(replayed.latent[3:], step.latent, atol=1e-3, rtol=0)


def test_denoising_is_the_error_in_diffusers_velocity(pocket, batch):
    from tools.training.architecture import build_scheduler

    torch.manual_seed(1)
    loss = terms.denoising(pocket, batch.styles, Random(0))
    torch.manual_seed(1)
    clean, scheduler = pocket.encode(batch.styles), build_scheduler()
    epsilon, t = torch.randn_like(clean), torch.tensor([int(1000 * Random(0).random() ** 0.85)])
    v = pocket.unet(scheduler.add_noise(clean, epsilon, t), t, pocket.prompt.expand(2, -1, -1))
    expected = F.mse_loss(v.sample, scheduler.get_velocity(clean, epsilon, t))
    assert loss.item() == pytest.approx(expected.item(), rel=0.02)


def test_every_term_has_a_gradient(pocket, batch):
    found = {}
    for strength in (0.0, 0.5):
        [state] = roll_out(pocket, batch, replace(RECIPE, strength=strength), [501])
        latent = state.latent.clone().requires_grad_()
        inverted = state.inverted_frames.clone().requires_grad_()
        state = replace(state, latent=latent, inverted_frames=inverted)
        losses = terms.pipeline_losses(pocket, build_critics(), state, Random(0))
        for name, term in losses.terms.items():
            if not found.get(name):
                through = inverted if name == "attention" else latent
                [gradient] = torch.autograd.grad(term, through, retain_graph=True)
                found[name] = bool(gradient.norm() > 0)
    assert found == dict.fromkeys(terms.WEIGHTS.keys() - {"denoising"}, True)
