import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stylelab
from stylelab.bench.metrics import psnr
from stylelab.models.hooks import own_frame, repeating_edges
from stylelab.ops.resize import side_of
from stylelab.options import BRUSHES, Recipe
from stylelab.painting import drawings
from stylelab.painting.grain import grain, without_grid
from stylelab.painting.levels import auto_levels, with_range
from stylelab.painting.pyramid import resolutions
from stylelab.painting.skin import skin_map
from stylelab.soyo.ddim import invert, record_features
from stylelab.soyo.pipeline import stylise


def scales(brush, shape, every_scale=False):
    return resolutions(Recipe(brush=brush, every_scale=every_scale), shape)


def test_record_features_records_what_inversion_does_and_paints_alike(pocket, picture):
    images = [picture(name, 96)[None] for name in ("coffee", "starry_night")]
    quick, whole = (
        [how(pocket, x, [501], own_frame, 5) for x in images] for how in (record_features, invert)
    )
    assert len(quick[0].tokens) == 5 and quick[0].tokens.keys() == whole[0].tokens.keys()
    assert all(tokens.equal(whole[0].tokens[key]) for key, tokens in quick[0].tokens.items())
    painted = [stylise(pocket, x, [style], torch.ones(1, 1)) for x, style in (quick, whole)]
    assert psnr(*painted) > 30


def test_record_features_runs_no_more_of_the_unet_than_it_needs(pocket, picture):
    ran, image = [], picture("cat")[None]
    with (
        pocket.unet.conv_in.register_forward_hook(lambda *_: ran.append("start")),
        pocket.unet.up_blocks[-1].register_forward_pre_hook(lambda *_: ran.append("end")),
    ):
        record_features(pocket, image, [501], own_frame, layers=0)
        assert ran == []
        record_features(pocket, image, [501], own_frame, layers=5)
        assert ran == ["start"]


def test_repeated_edges_hide_position_and_are_undone(pocket):
    z = pocket.encode(torch.full((1, 3, 64, 64), 0.3))
    before = pocket.noise(z, 501)
    with repeating_edges(pocket.unet):
        assert pocket.noise(z, 501).std((2, 3)).max() < 1e-3 < before.std((2, 3)).max()
    assert pocket.noise(z, 501).equal(before)


def test_scales_by_hand():
    assert scales("medium", (3000, 3000)) == [(256, 256), (512, 512)]
    assert scales("medium", (256, 256)) == [(256, 256)]
    assert scales("medium", (100, 400), every_scale=True) == [(128, 512), (256, 1024)]
    assert scales("broad", (600, 600)) == [(144, 144), (272, 272), (600, 600)]
    assert scales("fine", (256, 256)) == [(512, 512)]
    assert scales(None, (7, 3000)) == [(7, 3000)]


@given(st.sampled_from([*BRUSHES]), st.integers(1, 9000), st.integers(1, 9000), st.booleans())
def test_scales_grow_and_stay_small(brush, height, width, every_scale):
    sides = [side_of(shape) for shape in scales(brush, (height, width), every_scale)]
    assert sides == sorted(sides) and sides[0] >= 1 and sides[-1] < 700


def test_grain_follows_its_seed_and_is_smooth():
    a, b, c = (grain((200, 301), torch.Generator().manual_seed(seed)) for seed in (1, 1, 2))
    assert a.equal(b) and abs(np.corrcoef(a.flatten(), c.flatten())[0, 1]) < 0.1
    assert np.corrcoef(a[0, 1:].flatten(), a[0, :-1].flatten())[0, 1] > 0.9


def test_a_grid_goes_and_the_picture_stays(picture):
    image, cell = picture("rocket", 90, 121)[None], 0.02 * torch.randn(3, 4, 4)
    grid = (cell - cell.mean((1, 2), keepdim=True)).repeat(1, 23, 31)[:, :90, :121]
    assert psnr(without_grid(image + grid, 4), image) > psnr(image + grid, image) + 8
    assert psnr(without_grid(image, 4), image) > 43


@pytest.mark.parametrize("rgb", [(241, 194, 167), (198, 134, 102), (141, 85, 60), (84, 52, 38)])
def test_skin_of_every_tone_is_spared(rgb):
    assert skin_map(torch.tensor(rgb).view(1, 3, 1, 1).expand(1, 3, 9, 9) / 255).min() > 0.9


def test_a_face_is_spared_and_a_sky_or_an_orange_suit_is_not(picture):
    [[skin]] = skin_map(picture("astronaut", 512)[None])
    assert skin[100:150, 200:250].mean() > 0.7 and skin[330:380, 130:180].mean() < 0.2
    assert skin_map(picture("rocket", 300, 450)[None]).mean() < 0.03
    assert skin_map(picture("cameraman")[None]).max() < 0.01


def test_only_drawings_are_taken_for_drawings():
    styles = {name: stylelab.load_image(path) for name, path in stylelab.samples("styles").items()}
    assert {name for name in styles if drawings.is_drawing(styles[name])} == {
        "ink_sketch",
        "woodcut",
    }
    overcast = styles["bordighera"].clone()
    overcast[:, : overcast.shape[1] * 2 // 3] = 0.55
    assert not drawings.is_drawing(overcast)


@given(st.floats(0.2, 1), st.floats(0, 1))
def test_auto_levels_undoes_any_dimming_or_haze(contrast, haze):
    image = torch.rand(1, 3, 30, 40, generator=torch.Generator().manual_seed(0))
    dull = contrast * image + haze * (1 - contrast)
    assert torch.allclose(auto_levels(dull), auto_levels(image), atol=2e-3)


def test_auto_levels_leaves_plain_grounds_and_small_subjects():
    plain = torch.tensor([0.0, 1]).view(2, 1, 1, 1).expand(2, 3, 8, 8)
    assert torch.allclose(auto_levels(plain), plain, atol=1e-3)
    moon = torch.zeros(1, 3, 100, 100)
    moon[..., :8, :8] = torch.linspace(0.3, 0.9, 8)
    assert len(auto_levels(moon)[0, 0, 0, :8].unique()) >= 5


def test_a_range_is_widened_and_never_narrowed():
    grey = torch.linspace(0.3, 0.7, 400).view(1, 1, 20, 20).expand(1, 3, 20, 20)
    wide, narrow = torch.tensor([[0.1, 0.9], [0.4, 0.6]]).view(2, 1, 2, 1, 1)
    assert np.percentile(with_range(grey, wide), [2, 98]) == pytest.approx([0.1, 0.9], abs=0.01)
    assert torch.allclose(with_range(grey, narrow), grey)


def test_the_inked_part_fills_the_page():
    page = torch.ones(3, 120, 200)
    page[:, 40:70:3, 90:130] = 0
    filled = drawings.inked_part(page)
    assert filled.shape == page.shape and 1 - filled.mean() == pytest.approx(1 / 3, abs=0.06)
