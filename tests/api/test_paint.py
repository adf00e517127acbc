import io
from contextlib import nullcontext
from functools import cache, partial

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms

import stylelab
from stylelab.bench.metrics import hue_error, mark_distance, marks, palette_distance, psnr
from stylelab.cli import main
from stylelab.media.images import read_image
from stylelab.models.gram import gram_distance, grams
from stylelab.models.hooks import attend, own_frame
from stylelab.ops.resize import blur, finer_than, resize
from stylelab.painting import inversion, painter
from stylelab.soyo import ddim

paint = partial(stylelab.paint, progress=False)
NIGHT, MOSAIC, CAT = (str(stylelab.sample(name)) for name in ("starry_night", "mosaic", "cat"))


@cache
def painted(photo, style, **how):
    return paint(stylelab.sample(photo), stylelab.sample(style), **how).image


def correlation(a, b):
    return np.corrcoef(a.flatten(), b.flatten())[0, 1]


def test_it_has_more_of_the_painting_than_shuffle_and_still_shows_the_photo(picture):
    photo, painting = picture("astronaut", 512), stylelab.load_image(NIGHT)
    ours, shuffled = painted("astronaut", "starry_night"), stylelab.shuffle(photo, painting).image
    wanted = grams(picture("starry_night", 256))
    unguided = painted("astronaut", "starry_night", match_colours=0)  # Her suit is then blue too.
    gaps = gram_distance(grams(resize(torch.stack([unguided, shuffled]), (256, 256))), wanted)
    assert gaps[0] < 0.9 * gaps[1]
    strokes = marks(picture("starry_night", 512))
    assert mark_distance(marks(ours), strokes) < mark_distance(marks(shuffled), strokes)
    assert correlation(blur(ours, 16).mean(0), blur(photo, 16).mean(0)) > 0.8


def test_a_face_is_warm_and_a_sky_is_blue():
    def warmth(image):
        return (image[0] - image[2]).mean()

    guided, plain = (painted("astronaut", "cafe_terrace", match_colours=x) for x in (0.5, 0))
    assert warmth(guided[:, 90:160, 190:260]) > 0.15
    photo, painting = (
        stylelab.load_image(stylelab.sample(x)) for x in ("astronaut", "cafe_terrace")
    )
    assert hue_error(guided, photo) < 0.8 * hue_error(plain, photo)
    assert palette_distance(guided, painting) < 0.5 * palette_distance(photo, painting)
    assert warmth(painted("rocket", "cafe_terrace")[:, :100]) < 0


def test_a_face_gets_gentler_strokes(monkeypatch):
    def roughness(image):
        return finer_than(blur(image, 3), (48, 48))[:, 125:140, 195:255].std()

    spared = roughness(painted("astronaut", "starry_night"))
    monkeypatch.setattr(painter, "skin_map", lambda _: 0)
    assert spared < roughness(paint(stylelab.sample("astronaut"), NIGHT).image)


def test_a_dim_or_hazy_photo_gives_the_same_picture(small, picture):
    photo = picture("cat")
    clear, dim, hazy = (paint(x, NIGHT).image for x in (photo, 0.25 * photo, 0.3 * photo + 0.6))
    assert psnr(dim, clear) > 30 and psnr(hazy, clear) > 30


def test_a_broader_brush_makes_larger_strokes():
    def coarseness(brush):
        sky = painted("rocket", "starry_night", brush=brush)[:, :250, 120:280].mean(0)
        return (blur(sky, 12) - blur(sky, 48)).std() / (blur(sky, 3) - blur(sky, 12)).std()

    assert coarseness("fine") < coarseness("medium") < coarseness("broad")


def test_ink_gives_black_lines_on_paper():
    grey = painted("cameraman", "ink_sketch").mean(0)
    assert (grey > 0.85).float().mean() > 0.5 and (grey < 0.25).float().mean() > 0.15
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


def test_a_painting_is_not_inverted_again_for_another_setting(small, picture, monkeypatch):
    inversion.RECENT.clear()
    fresh = paint(picture("cat"), NIGHT, strength=0.7).image
    monkeypatch.setattr(ddim, "recording", None)
    paint(picture("coffee"), NIGHT, match_colours=1)
    assert paint(picture("cat"), NIGHT, strength=0.7).image.equal(fresh)
    with pytest.raises(TypeError):
        paint(picture("cat"), stylelab.load_image(NIGHT).flip(1))


def test_a_mix_goes_from_one_painting_to_the_other(small, picture):
    photo, styles = picture("pagoda"), [picture("starry_night"), picture("red_burst")]
    first, second = (paint(photo, style).image for style in styles)
    only, most, again = (paint(photo, styles, mix=x).image for x in ([2, 0], [1, 3], [0.1, 0.3]))
    assert psnr(only, first) > 45 and psnr(most, again) > 45
    assert psnr(most, second) > psnr(most, first) > psnr(second, first)


def test_each_painting_stays_inside_its_mask(picture):
    photo, styles = picture("pagoda", 256), [picture(x, 256) for x in ("starry_night", "red_burst")]
    left = (torch.arange(256) < 100).expand(256, 256)
    right = left.flip(1)
    first, second = (paint(photo, style, brush="fine").image for style in styles)
    mixed = paint(photo, styles, mix=[left, right], brush="fine").image
    for side, own, other in (np.s_[..., :90], first, second), (np.s_[..., 166:], second, first):
        assert psnr(mixed[side], own[side]) > psnr(mixed[side], other[side]) + 5
    assert mixed[..., 100:156].equal(photo[..., 100:156])


@pytest.mark.parametrize(
    ("mix", "cause"),
    [("1", "each of the 2 paintings"), ("0 0", "above 0"), ("1 -1", "-1"), ("1 nan", "nan")]
    + [("1 gone.png", "gone.png: no such")],
)
def test_a_bad_mix_is_refused(mix, cause, tmp_path, capsys):
    assert main(["paint", CAT, NIGHT, MOSAIC, "--mix", *mix.split(), "-o", f"{tmp_path}/x.png"])
    assert cause in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", [paint, partial(stylelab.morph, frames=2, progress=False)])
def test_a_users_policy_decides_what_is_injected(command, small, picture):
    def plain(layer):
        keys, values = layer.styles.k, layer.styles.v
        outputs = (attend(layer.q, k[None], v[None]) for k, v in zip(keys, values, strict=True))
        return sum(weight * output for weight, output in zip(layer.weights, outputs, strict=True))

    def made(**how):
        result = command(picture("cat", 45, 70), NIGHT, match_colours=0, **how)
        return result.image if command is paint else result.frames[0]

    ours = made()
    assert psnr(made(policy=plain), ours) > psnr(made(policy=own_frame), ours) + 5


@pytest.mark.parametrize("command", ["paint", "shuffle", "morph"])
def test_a_style_of_one_colour_is_refused(command, tmp_path, capsys):
    Image.new("RGB", (99, 77), (40, 90, 200)).save(flat := tmp_path / "flat.jpg")
    output = tmp_path / ("x.mp4" if command == "morph" else "x.png")
    assert main([command, CAT, str(flat), "-o", str(output)]) == 1 and not output.exists()
    assert "flat.jpg: all one colour" in capsys.readouterr().err


@pytest.mark.parametrize("command", [paint, stylelab.shuffle])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_a_print_keeps_its_dpi_and_nothing_else(command, suffix, small, tmp_path):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x013B: "A secret name"})  # Turned on its side, and its artist.
    photo = Image.open(CAT).resize((60, 40))
    photo.save(tmp_path / "in.jpg", dpi=(300, 600), exif=exif, comment="A secret note")
    command(tmp_path / "in.jpg", NIGHT, path := tmp_path / f"out{suffix}")
    with Image.open(path) as saved:
        assert saved.info["dpi"] == pytest.approx((600, 300), abs=0.1)
        profile = ImageCms.ImageCmsProfile(io.BytesIO(saved.info["icc_profile"]))
    assert "sRGB" in ImageCms.getProfileDescription(profile) and b"secret" not in path.read_bytes()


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
@pytest.mark.parametrize("style", [NIGHT, torch.eye(2)[None], stylelab.sample("woodcut")], ids=str)
def test_tiny_thin_and_flat_pictures(shape, style, small):
    image = paint(torch.zeros(3, *shape), style, brush="broad", keep_colours=shape[0] == 2).image
    assert image.shape == (3, *shape) and image.min() >= 0 and image.max() <= 1


def test_stable_diffusions_layout_paints_too(tiny_sd, small, picture):
    assert paint(picture("cat", 45, 70), NIGHT, model=tiny_sd).image.shape == (3, 45, 70)


def test_a_backbone_of_the_released_trainer_still_runs(released_backbone, small, picture):
    assert paint(picture("cat"), NIGHT, model=released_backbone).image.std() > 0.01
    film = stylelab.morph(picture("cat"), [NIGHT, MOSAIC], model=released_backbone, frames=3)
    assert film.frames.shape == (3, 3, 64, 64) and film.frames.std() > 0.01
