from dataclasses import replace

import pytest

from stylelab.options import BRUSHES
from stylelab.painting import pyramid


@pytest.fixture
def small(monkeypatch):
    """Every scale at an eighth of its side, for tests that do not judge the picture."""
    for name in ("FULL", "SMALL", "DETAIL"):
        monkeypatch.setattr(pyramid, name, getattr(pyramid, name) // 8)
    for name, brush in BRUSHES.items():
        monkeypatch.setitem(BRUSHES, name, replace(brush, sides=[n // 8 for n in brush.sides]))
