import pytest

from stylelab.bench import metrics


@pytest.fixture
def quick_metrics(monkeypatch):
    """DINOv2 takes a second a picture, however small. test_metrics.py checks the real metric."""
    monkeypatch.setattr(metrics, "MARKS_SHAPE", (28, 28))
    monkeypatch.setattr(metrics, "EMBEDDER_SHAPE", (28, 28))
