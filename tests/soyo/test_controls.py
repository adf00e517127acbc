"""One head, one channel and two tokens, so that every answer can be worked out by hand."""

import math
from types import SimpleNamespace

import pytest
import torch

from stylelab.models.hooks import Layer
from stylelab.soyo.adain import modulation
from stylelab.soyo.attention import blend_keys, blend_outputs, injection
from stylelab.soyo.ddim import Inversion

T, LN3 = 501, math.log(3)
# A token is its own query and key, and its value is 8 times that.
MODULE = SimpleNamespace(heads=1, to_q=lambda x: x, to_k=lambda x: x, to_v=lambda x: 8 * x)


def tokens(*values):
    return torch.tensor(values, dtype=torch.float32).view(1, -1, 1)


def recorded(*values):
    return Inversion(None, {T: tokens(*values)[None]}, {(T, "layer"): tokens(*values)})


def output(own=0, content=LN3, styles=((0, 1),), weights=(1,), **controls):
    styles = [recorded(*style) for style in styles]
    policy = injection(recorded(content), styles, torch.tensor([weights]), **controls)
    return policy(Layer("layer", MODULE, tokens(own), T)).item()


def test_the_papers_injection():
    assert output() == pytest.approx(6)  # Scores 0 and ln 3 give shares 1/4 and 3/4.


def test_temperature_multiplies_the_scores():
    assert output(temperature=2) == pytest.approx(8 * 9 / 10)


@pytest.mark.parametrize(("gamma", "share"), [(1, 1 / 2), (0.75, 3 / 4), (0.5, 0.9), (0, 81 / 82)])
def test_gamma_is_the_contents_share_of_the_query(gamma, share):
    assert output(own=4 * LN3, content=0, gamma=gamma) == pytest.approx(8 * share)


def test_blending_outputs_keeps_what_blending_keys_loses():
    mirrored = {"styles": ((0, 1), (1, 0)), "weights": (0.5, 0.5)}
    assert output(blend=blend_outputs, **mirrored) == pytest.approx(6)
    assert output(blend=blend_keys, **mirrored) == pytest.approx(4)  # Both tokens become 1/2.
    unlike = {"styles": ((0, 1), (2, 2)), "weights": (0.75, 0.25)}
    assert output(blend=blend_outputs, **unlike) == pytest.approx(0.75 * 6 + 0.25 * 16)


@pytest.mark.parametrize(("share", "expected"), [(0, 2), (0.5, 4), (1, 6), (2, 10)])
def test_share_runs_from_the_layers_own_attention_through_the_styles(share, expected):
    assert output(own=0.25, share=share) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("controls", "expected"),
    [
        ({}, [2, 6]),
        ({"share": 0.5}, [1, 4]),
        ({"until": T + 1}, [0, 2]),
    ],
)
def test_adain_follows_its_share_until_t_a(controls, expected):
    adjust = modulation([recorded(2, 6)], torch.ones(1, 1), **controls)
    assert adjust(tokens(0, 2)[None], T).flatten().tolist() == pytest.approx(expected, abs=1e-4)
