import pytest
import torch

from tests.card.pretend import pretend_card


@pytest.fixture
def card():
    """The pretend card, or None where there is a real one, which then takes the same tests."""
    if torch.cuda.is_available():
        yield None
        return
    with pretend_card() as pretend:
        yield pretend
        assert pretend.calls, "nothing ran on the card"
