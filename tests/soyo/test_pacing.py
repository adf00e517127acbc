import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stylelab
from stylelab.bench.metrics import balance, path_steps, unevenness
from stylelab.film.even import even_curve, visible_change
from stylelab.film.timeline import in_windows, linear_positions, style_weights, windows
from stylelab.soyo.asdm import asdm_curve, crossing


def test_asdm_by_hand():
    # S_max = 1 + 5 * 0.2 = 2, so three steps are in the ratio 1 : 1.5 : 2.
    assert asdm_curve(0.3, 4) == pytest.approx([0, 1 / 4.5, 2.5 / 4.5, 1])
    assert asdm_curve(0.7, 4) == pytest.approx([0, 2 / 4.5, 3.5 / 4.5, 1])
    assert asdm_curve(0.5, 5) == pytest.approx(np.linspace(0, 1, 5))


@given(st.floats(0, 1), st.integers(2, 200), st.floats(0, 50))
def test_asdm_ends_exactly_on_the_styles(middle, frames, strength):
    assert asdm_curve(middle, frames, strength)[[0, -1]].tolist() == [0, 1]


def test_crossings():
    x, zero = np.linspace(0, 1, 5), np.zeros(5)
    assert crossing(x, 7 * x, 3 * (1 - x)) == pytest.approx(0.3)
    assert crossing(x, np.array([-1.0, 1, -1, 1, 1]), zero) == pytest.approx(0.375)
    assert crossing(x, x + 1, zero) == 0.5


@given(st.lists(st.floats(0, 10), min_size=2, max_size=12))
def test_even_curves_rise_from_0_to_1(changes):
    curve = even_curve(np.linspace(0, 1, len(changes) + 1), np.array(changes), 33)
    assert curve[[0, -1]] == pytest.approx([0, 1]) and (np.diff(curve) >= -1e-9).all()


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (45, 64)])
def test_visible_change_is_a_length_at_any_size(shape):
    a, b, c = torch.rand(3, 3, *shape)
    aa, ab, bc, ca, ac = visible_change(torch.stack([a, a, b, c, a, c]))
    assert aa == 0 < ac <= ab + bc
    assert ac == pytest.approx(ca)


def test_even_pacing_inverts_a_known_curve():
    def look(alpha):
        return np.expm1(2 * alpha)

    alphas = np.linspace(0, 1, 9) ** 0.8
    steps = np.diff(look(even_curve(alphas, np.diff(look(alphas)), 17)))
    assert steps.std() / steps.mean() < 0.02


def test_even_pacing_halves_the_unevenness_that_real_lpips_sees(picture):
    photo, *styles = (picture(name, 96) for name in ("astronaut", "mosaic", "ink_sketch"))
    even, linear = (
        path_steps(stylelab.morph(photo, styles, model="pocket", frames=9, pacing=p).frames)
        for p in ("even", "linear")
    )
    assert unevenness(even) < unevenness(linear) / 2 and balance(even) < balance(linear) / 2


def test_a_timeline_holds_before_and_after_its_styles():
    positions = linear_positions([0, 1, 2, 3, 4, 7], 3, at=[1, 3, 5])
    assert positions.tolist() == [0, 0, 0.5, 1, 1.5, 2]
    used, weights = style_weights(np.array([1.25, 2]), [0, 1, 2])
    assert (used, weights.tolist()) == ([1, 2], [[0.75, 0.25], [0, 1]])


@given(st.integers(1, 40), st.integers(1, 12), st.integers(0, 3))
def test_windows_keep_every_frame_once(count, size, overlap):
    plan = windows(count, size, overlap)
    held = list(in_windows(range(count), plan))
    assert held == [list(window.span) for window in plan]
    assert [i for w, frames in zip(plan, held, strict=True) for i in frames[w.kept]] == list(
        range(count)
    )
