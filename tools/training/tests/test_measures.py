import math

import pytest
import torch
from scipy.stats import wasserstein_distance

from tools.training import distances
from tools.training.muon import Muon
from tools.training.plan import SMALL, Plan
from tools.training.views import gradient_map, turn_hue, window


def test_wasserstein_agrees_with_scipy():
    a, b = torch.randn(50), torch.rand(50)
    assert distances.wasserstein(a, b).item() == pytest.approx(wasserstein_distance(a, b))


def test_style_distances_ignore_where_things_are_but_layout_does_not():
    features = torch.randn(1, 16, 6, 6)
    moved = features.flip(-1)
    assert distances.statistics(moved, features) < 1e-4
    assert distances.feature_distribution(moved, features, slices=8) < 1e-4
    assert distances.nearest_neighbours(moved, features) < 1e-3
    assert distances.layout(moved, features) > 0.7
    assert distances.layout(2 * features + 5, features) < 1e-3


def test_using_half_the_painting_costs_only_coverage():
    painting = torch.tensor([100.0, -100.0]).view(1, 1, 1, 2)
    result = torch.full_like(painting, 100)
    # Both of our places are found (1), and the painting's are covered by 1 and -1 (0).
    assert distances.nearest_neighbours(result, painting).item() == pytest.approx(0.35)


def test_light_forgives_exposure_but_not_a_negative(picture):
    photo = picture("astronaut")[None]
    assert distances.light(0.8 * photo + 0.1, photo) < 1e-3
    assert distances.light(1 - photo, photo) > 3.8  # (2 x)^2 for x of nearly unit variance.


def test_two_windows_on_a_scene_agree_where_they_overlap():
    scene, first, second = torch.rand(3, 20, 20), (1, 7), (5, 2)
    pair = torch.stack([window(scene, first, 12), window(scene, second, 12) + 0.5])
    assert distances.disagreement(pair, first, second).item() == pytest.approx(0.5 - 0.03 / 2)


def test_attention_is_aimed_at_the_same_place_in_the_scene():
    scene = 30 * torch.eye(36).view(36, 6, 6)  # Each token matches only itself.
    q, k = (window(scene, corner, 4).flatten(1).T for corner in ((0, 2), (1, 1)))
    assert distances.attention_loss(q, k, (0, 2), (1, 1)) < 1e-6
    assert distances.attention_loss(0 * q, k, (0, 2), (1, 1)).item() == pytest.approx(math.log(16))


def test_a_third_of_a_turn_takes_red_to_green():
    red, green = (torch.eye(3)[i].view(3, 1, 1) - 1 / 3 for i in (0, 1))
    torch.testing.assert_close(turn_hue(red, 2 * math.pi / 3), green)


def test_a_gradient_map_interpolates_its_palette():
    colours = gradient_map(torch.tensor([[[0, 0.75, 1]]]), torch.eye(3))
    assert colours[:, 0].T.tolist() == [[1, 0, 0], [0, 0.5, 0.5], [0, 0, 1]]


@pytest.mark.parametrize("shape", [(8, 4, 3, 3), (24, 6)])
def test_muon_agrees_with_torch(shape):
    start = torch.randn(shape)
    ours, theirs = start.clone(), start.flatten(1).clone()
    muon = Muon([ours], weight_decay=0.08, lr=0.1)
    oracle = torch.optim.Muon([theirs], 0.1, weight_decay=0.08, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.flatten(1).clone()
        muon.step()
        oracle.step()
    assert (ours.flatten(1) - theirs).norm() < 0.05 * (ours - start).norm()  # torch's is bfloat16.


def test_the_rate_rises_holds_and_falls():
    plan = Plan(SMALL.layout, 20, 80, peak_rate=1, generated_styles=1, round_length=25)
    rates = [plan.rate(step) for step in (0, 9, 20, 45, 89)]
    assert rates == pytest.approx([0.15, 1.5, 1, 1, 0.2])
    assert [plan.round_end(step) for step in (0, 20, 95)] == [20, 45, 100]
