import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

import stylelab
from stylelab.models.features import lpips
from stylelab.models.gram import gram_distance, grams
from stylelab.ops.patches import overlay, patches
from stylelab.ops.statistics import transport
from stylelab.shuffling import patch
from stylelab.shuffling.colours import nearest

sides = st.sampled_from([1, 2, 5, 17, 60])


def colours(image):
    return sorted(map(tuple, image.flatten(1).T.tolist()))


@given(sides, sides, sides, sides, st.sampled_from(["sort", "patch"]), st.booleans(), st.booleans())
def test_any_shapes_give_the_paintings_pixels_exactly(h, w, sh, sw, method, flat, plain_style):
    assume(sh * sw > 1)  # A style of one colour is refused.
    content = torch.full((3, h, w), 0.5) if flat else torch.rand(3, h, w)
    style = torch.rand(3, sh, sw)
    if plain_style:
        style[:, 1:] = 0
    result = stylelab.shuffle(content, style, method=method)
    assert result.image.shape == content.shape and result.image.isfinite().all()
    x, y = result.field.numpy().astype(int) + np.mgrid[:h, :w][::-1]
    assert min(x.min(), y.min()) >= 0 and torch.equal(result.style[:, y, x], result.image)
    assert method != "sort" or colours(result.image) == colours(result.style)


@pytest.mark.parametrize("loss", ["mi", "mi+lpips", "mi+style"])
@pytest.mark.parametrize("method", ["sort", "patch"])
def test_the_field_explains_the_picture_inside_the_mask(method, loss, picture):
    content, mask = picture("cat", 48, 64), (torch.arange(64) < 30).expand(48, 64)
    result = stylelab.shuffle(
        content, picture("woodcut", 90, 45), method=method, loss=loss, mask=mask
    )
    assert torch.equal(stylelab.warp(result.style, result.field)[:, mask], result.image[:, mask])
    assert torch.equal(result.image[:, ~mask], content[:, ~mask])
    assert method == "sort" or result.style.shape[1] / result.style.shape[2] == pytest.approx(
        2, 0.03
    )


def test_strength_and_polish_trade_content_for_style(picture):
    content, style = picture("astronaut", 128), picture("starry_night", 128)
    images = [stylelab.shuffle(content, style, strength=s).image for s in (0, 0.4, 1)]
    kept = lpips(torch.stack(images), content.expand(3, -1, -1, -1))
    assert kept[0] < kept[1] < kept[2]
    images += [
        stylelab.shuffle(content, style, loss=x, strength=0.4).image
        for x in ("mi+style", "mi+lpips")
    ]
    styled = gram_distance(grams(torch.stack(images)), grams(style))
    assert styled[3] < styled[1] < styled[0]
    assert lpips(images[4], content) < kept[1]


def test_a_large_photo_is_painted_smaller_and_returned_whole(picture, monkeypatch):
    monkeypatch.setattr(patch, "WORKING_SIDE", 64)
    content = picture("astronaut", 150, 131)
    result = stylelab.shuffle(content, picture("starry_night", 100))
    assert torch.equal(stylelab.warp(result.style, result.field), result.image)
    assert np.corrcoef(result.image.mean(0).flatten(), content.mean(0).flatten())[0, 1] > 0.8


@pytest.mark.parametrize("how", [{}, {"method": "deform", "steps": 3}])
def test_the_seed_alone_decides_the_picture(how, picture):
    pair = picture("cat"), picture("mosaic")
    a, b, c = (stylelab.shuffle(*pair, seed=seed, **how).image for seed in (1, 1, 2))
    moved = (a != c).any(0).float().mean()
    assert torch.equal(a, b) and moved > 0.5


@given(st.integers(1, 300), st.integers(1, 300))
def test_nearest_agrees_with_brute_force(queries, keys):
    q, k, bias = torch.rand(queries, 5), torch.rand(keys, 5), torch.rand(keys)
    costs = torch.cdist(q, k).square() + bias
    assert torch.allclose(costs[range(queries), nearest(q, k, bias)], costs.amin(1), atol=1e-5)


def test_transport_matches_mean_and_covariance():
    points, targets = (torch.randn(2000, 3) @ torch.randn(3, 3) + i for i in (0, 1))
    matrix, offset = transport(points, targets, floor=1e-9)
    moved = points @ matrix + offset
    assert torch.allclose(moved.mean(0), targets.mean(0), atol=1e-3)
    assert torch.allclose(moved.T.cov(), targets.T.cov(), atol=1e-2)
    assert torch.allclose(matrix, matrix.T, atol=1e-3)  # The least motion has no rotation in it.


@pytest.mark.parametrize("method", ["sort", "patch"])
def test_working_in_blocks_changes_nothing(method, picture, monkeypatch):
    images = picture("coffee", 45, 61), picture("mosaic", 50)
    whole = stylelab.shuffle(*images, method=method)
    for module in ("colours", "sort", "patch"):
        monkeypatch.setattr(f"stylelab.shuffling.{module}.BLOCK", 301)
    assert stylelab.shuffle(*images, method=method).field.equal(whole.field)


@pytest.mark.parametrize(("side", "stride", "shape"), [(7, 3, (20, 31)), (7, 4, (1, 9))])
def test_patches_overlay_to_the_image_they_came_from(side, stride, shape):
    image = torch.rand(3, *shape)
    pieces = patches(image, side)[::stride, ::stride].flatten(0, 1)
    assert torch.allclose(overlay(pieces, torch.rand(side, side) + 0.1, shape, stride), image)


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"steps": 5}, "`steps` is for method='deform'"),
        ({"method": "sort", "steps": 5}, "`steps` is for"),
        ({"feedback": False}, "`feedback` is for method='deform'"),
        ({"method": "sort", "strength": 0.5}, "`strength` is for method='patch'"),
    ],
)
def test_an_option_that_does_not_apply_is_refused(how, cause, picture):
    with pytest.raises(ValueError, match=cause):
        stylelab.shuffle(picture("cat"), picture("mosaic"), **how)
