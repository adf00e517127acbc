import pytest

from stylelab.bench import metrics


@pytest.fixture
def quick_judges(monkeypatch):
    """DINOv2 takes a second a picture, however small. test_metrics.py checks the real measure."""
    monkeypatch.setattr(metrics, "MARKS_SHAPE", (28, 28))
    monkeypatch.setattr(metrics, "EMBEDDER_SHAPE", (28, 28))
