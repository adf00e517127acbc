import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from stylelab.ops.warp import compose, coordinates, resize_field, warp
from stylelab.pixelshuffler.field import integrate

sides = st.integers(1, 12)


@given(sides, sides, sides, sides, st.booleans())
def test_warp_agrees_with_scipy(height, width, rows, columns, whole):
    image, field = torch.rand(1, height, width), 4 * torch.randn(2, rows, columns)
    field = field.round() if whole else field
    places = np.mgrid[:rows, :columns] + field.flip(0).numpy()
    expected = map_coordinates(image[0].numpy(), places, order=1, mode="nearest")
    assert np.allclose(warp(image, field)[0], expected, atol=1e-4)


def test_composition_is_one_warp_after_another():
    image, first = torch.rand(3, 20, 20), torch.randint(-2, 3, (2, 20, 20)).float()
    second = torch.randint(-2, 3, (2, 20, 20)).float()
    twice, once = warp(warp(image, first), second), warp(image, compose(first, second))
    assert torch.allclose(twice[:, 2:-2, 2:-2], once[:, 2:-2, 2:-2], atol=1e-4)


def test_a_spinning_velocity_integrates_to_a_rotation():
    x, y = coordinates(torch.empty(41, 41)) - 20
    cos, sin = np.cos(0.5), np.sin(0.5)
    expected = torch.stack([cos * x - sin * y - x, sin * x + cos * y - y])
    assert (integrate(0.5 * torch.stack([-y, x])) - expected)[:, 10:-10, 10:-10].abs().max() < 0.03


@pytest.mark.parametrize("rows", [20, 21])
def test_a_bicubic_warp_is_opencvs(rows):
    image, field = torch.rand(3, rows, 30), torch.randint(-64, 64, (2, rows, 30)) / 32
    x, y = (coordinates(field) + field).numpy()
    theirs = [
        cv2.remap(c.numpy(), x, y, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE) for c in image
    ]
    assert torch.allclose(warp(image, field, "bicubic"), torch.tensor(np.stack(theirs)), atol=1e-4)


def test_a_resized_field_makes_the_same_move():
    field = torch.tensor([2.0, -1])[:, None, None].expand(2, 10, 20)
    assert torch.allclose(resize_field(field, (30, 40)), torch.tensor([4.0, -3])[:, None, None])
