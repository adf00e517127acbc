import shutil
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
import torch
from PIL import Image

import stylelab
from stylelab.api.gallery import by_name
from stylelab.bench.metrics import psnr
from stylelab.cli import main
from stylelab.media.images import read_image
from stylelab.models.gram import gram_distance, grams
from stylelab.ops.resize import blur, finer_than, resize
from stylelab.options import BRUSHES
from stylelab.painting import painter, pyramid
from stylelab.soyo import ddim

paint = partial(stylelab.paint, progress=False)
NIGHT, MOSAIC, CAT = (str(stylelab.sample(name)) for name in ("starry_night", "mosaic", "cat"))


@cache
def painted(photo, style, **how):
    return paint(stylelab.sample(photo), stylelab.sample(style), **how).image


def correlation(a, b):
    return np.corrcoef(a.flatten(), b.flatten())[0, 1]


@pytest.fixture
def small(monkeypatch):
    """Every scale at an eighth of its side, for tests that do not judge the picture."""
    for name in ("FULL", "SMALL", "DETAIL"):
        monkeypatch.setattr(pyramid, name, getattr(pyramid, name) // 8)
    for name, brush in BRUSHES.items():
        monkeypatch.setitem(BRUSHES, name, replace(brush, sides=[n // 8 for n in brush.sides]))


def test_it_has_more_of_the_painting_than_shuffle_and_still_shows_the_photo(picture):
    photo, painting = picture("astronaut", 512), stylelab.load_image(NIGHT)
    ours, shuffled = painted("astronaut", "starry_night"), stylelab.shuffle(photo, painting).image
    wanted = grams(picture("starry_night", 256))
    gaps = gram_distance(grams(resize(torch.stack([ours, shuffled]), (256, 256))), wanted)
    assert gaps[0] < 0.8 * gaps[1]
    assert correlation(blur(ours, 16).mean(0), blur(photo, 16).mean(0)) > 0.8


def test_no_stars_on_a_face():
    red, green, blue = painted("astronaut", "starry_night")
    yellow = torch.minimum(red, green) - blue > 0.2
    assert yellow[90:160, 190:260].float().mean() < 0.005 and yellow.sum() > 500


def test_a_broader_brush_makes_larger_strokes():
    def coarseness(brush):
        sky = painted("rocket", "starry_night", brush=brush)[:, :250, 120:280].mean(0)
        return (blur(sky, 6) - blur(sky, 24)).std() / (sky - blur(sky, 6)).std()

    assert coarseness("fine") < coarseness("medium") < coarseness("broad")


def test_ink_gives_black_lines_on_paper():
    grey = painted("cameraman", "ink_sketch").mean(0)
    assert (grey > 0.85).float().mean() > 0.6 and (grey < 0.25).float().mean() > 0.04
    wash = (grey < 0.8) & (grey > 0.3) & (blur((grey - blur(grey, 6)).abs(), 8) < 0.02)
    assert wash.float().mean() < 0.01


def test_the_paintings_layout_is_not_printed(picture, monkeypatch):
    style = picture("mosaic", 256).clone()
    style[0, :128] += 0.3  # Red above and blue below.
    style[2, 128:] += 0.3

    def redder_above(painting):
        red, _, blue = paint(torch.full((3, 64, 64), 0.5), painting.clamp(0, 1)).image
        return (red - blue)[:32].mean() - (red - blue)[32:].mean()

    def printed():
        return abs(redder_above(style) - redder_above(style.flip(1)))

    ours = printed()
    monkeypatch.setattr(painter, "repeating_edges", nullcontext)
    assert ours < 0.05 and ours < printed() / 5


def test_keep_colours(picture):
    photo = stylelab.load_image(stylelab.sample("coffee"))
    kept = painted("coffee", "starry_night", keep_colours=True, brush="fine")
    assert (blur(kept, 32) - blur(photo, 32)).abs().mean() < 0.025
    assert kept.diff(dim=1).abs().mean() > 1.5 * photo.diff(dim=1).abs().mean()


def test_a_large_photo_is_the_same_picture_with_finer_detail(small, picture):
    large, little = (paint(picture("astronaut", side), NIGHT).image for side in (320, 64))
    assert large.shape == (3, 320, 320) and psnr(resize(large, (64, 64)), little) > 26
    fine, enlarged = (finer_than(x, (64, 64)) for x in (large, resize(little, (320, 320))))
    assert fine.std() > 1.5 * enlarged.std()


def test_strength_runs_from_the_photo(small, picture):
    photo = picture("cat")
    images = torch.stack([paint(photo, NIGHT, strength=s).image for s in (0, 0.1, 0.3, 1)])
    none, slight, gentle, full = psnr(images, photo)
    assert none == torch.inf and slight > gentle > full


def test_the_seed_alone_decides_the_picture(small, picture):
    a, b, c = (paint(picture("rocket"), NIGHT, seed=seed).image for seed in (1, 1, 2))
    assert a.equal(b) and psnr(a, c) < 30


def test_mask_and_transparency(small, picture, tmp_path):
    alpha, mask = (torch.arange(80) >= 20).expand(1, 60, 80), (torch.arange(80) < 50).expand(60, 80)
    photo = torch.cat([picture("cat", 60, 80), alpha])
    hidden = photo.clone()
    hidden[:3, :, :20] = torch.rand(3, 60, 20)
    first, second = (paint(x, NIGHT, mask=mask) for x in (photo, hidden))
    assert first.image[..., 50:].equal(photo[:3, :, 50:])
    assert first.image[..., 20:].equal(second.image[..., 20:])
    assert read_image(first.save(tmp_path / "out.png"))[3:].equal(photo[3:])


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (370, 5), (45, 70)])
@pytest.mark.parametrize("style", [NIGHT, torch.ones(3, 1, 1), stylelab.sample("woodcut")], ids=str)
def test_tiny_thin_and_flat_pictures(shape, style, small):
    image = paint(torch.zeros(3, *shape), style, brush="broad", keep_colours=shape[0] == 2).image
    assert image.shape == (3, *shape) and image.min() >= 0 and image.max() <= 1


def test_stable_diffusions_layout_paints_too(tiny_sd, small, picture):
    assert paint(picture("cat", 45, 70), NIGHT, model=tiny_sd).image.shape == (3, 45, 70)


def test_a_backbone_of_the_released_trainer_still_runs(released_backbone, small, picture):
    assert paint(picture("cat"), NIGHT, model=released_backbone).image.std() > 0.01
    film = stylelab.morph(picture("cat"), [NIGHT, MOSAIC], model=released_backbone, frames=3)
    assert film.frames.shape == (3, 3, 64, 64) and film.frames.std() > 0.01


@pytest.fixture
def album(picture, tmp_path):
    (folder := tmp_path / "album").mkdir()
    stylelab.save_image(picture("cat", 40, 60), folder / "wide.jpg")
    stylelab.save_image(picture("coffee", 63, 41), folder / "tall.png")
    (folder / "broken.jpg").write_bytes((folder / "wide.jpg").read_bytes()[:900])
    (folder / "notes.txt").write_text("Not a picture.")
    (folder / "._wide.jpg").write_bytes(b"What macOS leaves on a memory stick.")
    return folder


def test_a_folder_with_bad_files_loses_nothing_else(album, small, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(["paint", str(album), NIGHT, "gone.jpg", MOSAIC, "-o", str(out)]) == 1
    errors = capsys.readouterr().err
    assert errors.count("broken.jpg") == errors.count("gone.jpg") == 1
    pairs = {f"{a}__{b}.jpg" for a in ("wide", "tall") for b in ("starry_night", "mosaic")}
    assert {path.name for path in out.iterdir()} == pairs | {"contact_sheet.jpg"}
    alone = paint(album / "tall.png", MOSAIC, tmp_path / "alone.jpg")
    assert (out / "tall__mosaic.jpg").read_bytes() == (tmp_path / "alone.jpg").read_bytes()
    assert repr(alone) == "PaintResult(41 x 63)" and alone._repr_jpeg_()[:2] == b"\xff\xd8"


def test_each_painting_is_inverted_once_for_each_scale(album, small, monkeypatch):
    inverted, record = [], ddim.record_features
    monkeypatch.setattr(ddim, "record_features", lambda *how: inverted.append(1) or record(*how))
    gallery = paint(album, [NIGHT, MOSAIC])
    scales, paintings, pairs = 2, 2, 4
    assert len(inverted) == scales * (paintings + pairs)
    assert repr(gallery) == "Gallery(4 painted, 1 skipped)"
    assert gallery.pictures["wide__mosaic"].image.shape == (3, 40, 60)


def test_a_gallery_replaces_nothing_unasked(album, small, tmp_path):
    (out := tmp_path / "out").mkdir()
    shutil.copy(CAT, out / "wide__mosaic.jpg")
    with pytest.raises(FileExistsError, match="wide__mosaic.jpg: already exists"):
        paint(album, MOSAIC, out)
    with pytest.raises(FileExistsError, match="holds the photos"):
        paint(album, MOSAIC, album, force=True)
    with pytest.raises(FileExistsError, match="an input"):
        paint([album / "wide.jpg", out / "wide__mosaic.jpg"], MOSAIC, out, force=True)
    assert [path.name for path in out.iterdir()] == ["wide__mosaic.jpg"]
    assert len(paint(album, MOSAIC, out, force=True).paths) == 2


def test_a_gallery_keeps_transparency_beside_its_jpeg(small, tmp_path):
    Image.new("RGBA", (20, 20), (200, 0, 0, 128)).save(tmp_path / "glass.png")
    paint(tmp_path / "glass.png", MOSAIC, f"{tmp_path}/out/")
    assert Image.open(tmp_path / "out/glass__mosaic.png").getchannel("A").getextrema() == (128, 128)
    assert (tmp_path / "out/glass__mosaic.jpg").exists()


def test_namesakes_get_names_of_their_own():
    files = ["a.heic", "A.jpg", "other/a.png", "a-2.jpg", torch.zeros(3, 1, 1), "é" * 120 + ".jpg"]
    assert list(by_name(files)) == ["a", "A-2", "a-3", "a-2-2", "5", "é" * 55]
