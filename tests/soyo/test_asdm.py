import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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
