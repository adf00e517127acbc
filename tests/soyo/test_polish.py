import pytest
import torch
from scipy.stats import spearmanr

from stylelab.bench.metrics import psnr
from stylelab.features import gram_distance, grams, lpips
from stylelab.patches import overlay, patches
from stylelab.pocket.vgg import pocket_vgg, squared_distance
from stylelab.soyo.polish import polish
from stylelab.soyo.retouch import retouch

ONE = torch.ones(1, 1)


@pytest.mark.parametrize(("side", "stride", "shape"), [(7, 3, (20, 31)), (7, 4, (1, 9))])
def test_patches_overlay_to_the_image_they_came_from(side, stride, shape):
    image = torch.rand(3, *shape)
    pieces = patches(image, side)[::stride, ::stride].flatten(0, 1)
    assert torch.allclose(overlay(pieces, torch.rand(side, side) + 0.1, shape, stride), image)


def test_the_pocket_vgg_ranks_pairs_as_lpips_does(picture):
    photos = [picture(name) for name in ("cat", "coffee", "rocket")]
    mixed = [
        (photo, photo.lerp(picture(name), share))
        for photo in photos
        for name in ("mosaic", "ink_sketch")
        for share in (0.1, 0.2, 0.4)
    ]
    a, b = map(torch.stack, zip(*mixed, strict=True))
    network = pocket_vgg(a.device)
    ours = squared_distance(network.places(network(a)), network.places(network(b)))
    assert spearmanr(ours, lpips(a, b)).statistic > 0.9


@pytest.mark.parametrize("name", ["mosaic", "starry_night"])
def test_the_real_vgg_sees_more_style_and_more_content_after_a_polish(name, picture):
    photo, painting = picture("astronaut", 96)[None], picture(name, 96)
    before = retouch(photo, [painting], ONE, 0.8)
    both = torch.cat([before, polish(before, photo, [painting], ONE, 5)])
    style, content = gram_distance(grams(both), grams(painting)), lpips(both, photo)
    assert style[1] < 0.9 * style[0] and content[1] < content[0]


def test_a_polish_does_not_magnify_a_small_change(picture):
    photo, painting = picture("coffee", 96), picture("carpet", 96)
    frames = torch.stack([photo, (photo + 0.002 * torch.randn_like(photo)).clamp(0, 1)])
    polished = polish(frames, frames, [painting], torch.ones(2, 1), 5)
    assert psnr(*polished) > 40 > psnr(polished[0], photo)


def test_a_polish_leaves_a_flat_region_flat(picture):
    photo, painting = picture("coffee", 96).clone(), picture("mosaic", 96)
    photo[:, :48] = 0.3
    frame = (photo + 0.002 * torch.randn_like(photo)).clamp(0, 1)[None]
    polished = polish(frame, photo[None], [painting], ONE, 5)
    assert psnr(polished[..., :32, :], frame[..., :32, :]) > 55 > 40 > psnr(polished, frame)
