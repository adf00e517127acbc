import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stylelab
from stylelab.bench.metrics import balance, path_steps, unevenness
from stylelab.film.even import even_curve, visible_change
from stylelab.film.timeline import linear_positions, unpaced
from stylelab.models.memory import windows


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


def test_a_painting_named_twice_is_one_style():
    a, b = torch.rand(2, 3, 4, 4)
    timeline = unpaced(range(7), [a, b, b.clone(), a])
    assert timeline.order == [0, 1, 1, 0] and timeline.transitions() == [0, 2]
    weights = timeline.weights(np.array([0.25, 1.5, 2.25]))
    assert weights.tolist() == [[0.75, 0.25, 0, 0], [0, 1, 0, 0], [0.25, 0.75, 0, 0]]


@given(st.integers(1, 40), st.integers(1, 12), st.integers(0, 3))
def test_windows_keep_every_frame_once(count, size, overlap):
    held = [(range(count)[span], kept) for span, kept in windows(count, size, overlap)]
    assert [i for frames, kept in held for i in frames[kept]] == list(range(count))
    for frames, kept in held:
        assert frames[0] == max(0, frames[kept][0] - overlap)
        assert frames[-1] == min(count - 1, frames[kept][-1] + overlap)
