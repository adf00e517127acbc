from types import SimpleNamespace

import cv2
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from stylelab.models.hooks import Layer, attend, dilated, own_frame, per_token
from stylelab.ops.lab import to_lab
from stylelab.painting.guidance import EXTRA, Guide, colours, mean_of_like, with_colours
from stylelab.soyo.adain import dual_adain
from stylelab.soyo.attention import blend_keys, blend_outputs

MODULE = SimpleNamespace(heads=2, to_q=torch.sin, to_k=torch.cos, to_v=torch.tanh)


def test_cielab_is_opencvs():
    image = torch.rand(3, 40, 40) ** 2
    theirs = cv2.cvtColor(image.permute(1, 2, 0).contiguous().numpy(), cv2.COLOR_RGB2Lab)
    assert (to_lab(image).permute(1, 2, 0) - torch.from_numpy(theirs)).abs().max() < 0.6


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 20))
def test_widened_attention_adds_the_squared_distance_to_the_scores(queries, keys, width):
    q, (k, v) = torch.randn(2, 3, queries, width), torch.randn(2, 2, 3, keys, width)
    g, h = torch.randn(2, 1, queries, 3), torch.randn(2, 1, keys, 3)
    scores = q @ k.mT / width**0.5 - torch.cdist(g, h).square() / 2
    ours = attend(*with_colours(q, k, v, g, h))[..., :-EXTRA]
    assert torch.allclose(ours, scores.softmax(-1) @ v, atol=1e-4)


@pytest.mark.parametrize("blend", [blend_keys, blend_outputs])
def test_a_match_of_zero_is_no_guidance(blend):
    frames, paintings = colours(torch.rand(3, 3, 5, 7), 0), colours(torch.rand(2, 3, 6, 4), 0)
    guide, weights = Guide(frames, paintings, 0, blend), torch.rand(3, 2).softmax(1)
    q, styles = torch.randn(3, 2, 12, 4), Layer("", MODULE, torch.randn(2, 6, 8))
    assert torch.allclose(guide.blend(q, styles, weights), blend(q, styles, weights), atol=1e-5)
    z, latents = torch.randn(3, 4, 5, 7), torch.randn(2, 4, 6, 4)
    assert guide.adain(z, latents, weights).equal(dual_adain(z, latents, weights))


def test_each_colour_takes_the_mean_of_its_like():
    h, z = torch.zeros(1, 3, 2, 2), torch.tensor([[1.0, 3], [10, 20]]).view(1, 1, 2, 2)
    h[:, 0, 1] = 9
    assert torch.allclose(mean_of_like(h.mT, h, z)[0, 0], torch.tensor([[2.0, 15], [2, 15]]))


def test_skin_is_nearer_to_yellow_than_to_pale_blue():
    swatches = torch.tensor([[0.9, 0.7, 0.6], [0.9, 0.75, 0.05], [0.72, 0.76, 0.88]])
    skin, yellow, blue = colours(swatches.T[None, :, None], 1)[0, :, 0].T
    assert (skin - yellow).norm() < (skin - blue).norm()


@pytest.mark.parametrize("shape", [(16, 16), (13, 22), (1, 35)])
def test_maps_meet_the_unets_own_tokens(shape, pocket):
    counts, maps = set(), torch.ones(1, 3, *shape)

    def counting(layer):
        counts.add(layer.tokens.shape[1])
        return own_frame(layer)

    pocket.noise(torch.zeros(1, 24, *shape), 501, counting)
    assert len(counts) == 2
    assert all(per_token(maps, count).equal(torch.ones(1, 1, count, 3)) for count in counts)


@given(st.integers(1, 30), st.integers(1, 40))
def test_dilated_attention_is_attention_under_a_mask(count, keys):
    layer, stride = Layer("", MODULE, torch.randn(2, count, 8)), -(-count // keys)
    seen = (torch.arange(count)[:, None] - torch.arange(count)) % stride == 0
    scores = (layer.q @ layer.k.mT / 2).masked_fill(~seen, -torch.inf)
    assert torch.allclose(dilated(layer, keys), scores.softmax(-1) @ layer.v, atol=1e-5)
