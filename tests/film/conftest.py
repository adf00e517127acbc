from functools import partial

import pytest
import torch

import stylelab


@pytest.fixture(scope="session")
def morph():
    return partial(stylelab.morph, model="pocket", progress=False)


@pytest.fixture(scope="session")
def pan(picture):
    """A camera moving right by 3 pixels a frame, over ground and a perfectly blank sky."""
    scene = picture("coffee", 96, 240).clone()
    scene[:, :48] = torch.tensor([0.5, 0.6, 0.9])[:, None, None]
    return torch.stack([scene[..., 3 * i : 3 * i + 96] for i in range(48)])


@pytest.fixture(scope="session")
def night(picture):
    return picture("starry_night", 96)
