import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import stylelab
from stylelab.bench.metrics import psnr
from stylelab.film.fades import BLACK, Light, exposure_after
from stylelab.media import clips
from stylelab.media.clips import open_clip
from stylelab.media.encode import save_video
from stylelab.ops.resize import Crop, resize
from stylelab.painting.bars import picture_in


def barred(images, rows=0, columns=0):
    return F.pad(images, (columns, columns, rows, rows))


@given(st.sampled_from([0, 3, 12, 40]), st.sampled_from([0, 3, 20]), st.sampled_from([1, 0.1]))
def test_bars_are_found_exactly_even_in_a_fade(rows, columns, exposure):
    picture = exposure * (0.3 + 0.7 * torch.rand(3, 64, 96))
    frame = barred(picture, rows, columns)
    noisy = frame + 0.03 * exposure * torch.rand_like(frame)
    assert picture_in(noisy).of(frame).equal(picture)


def test_subtitles_and_dark_scenes_keep_their_bars_and_a_full_frame_loses_them(pan):
    frame = barred(pan[0], rows=20)
    crop = picture_in(frame)
    subtitled, dark = frame.clone(), frame.clone()
    subtitled[:, 122:128, 20:76:2] = 1
    dark[:, :50], dark[:, 90:] = 0, 0
    dark[:, 50:90, :60] = 0
    assert picture_in(subtitled) == crop == picture_in(dark, crop)
    assert picture_in(resize(pan[0], (136, 96)), crop) == Crop.whole((136, 96))


def test_a_black_background_is_not_a_bar(picture):
    y, x = torch.meshgrid(torch.arange(200.0), torch.arange(300.0), indexing="ij")
    moon = (torch.hypot(y - 100, x - 150) < 70).float().expand(3, -1, -1)
    under_a_night_sky = picture("coffee", 200, 300) * (y > 60)
    for image in (moon, under_a_night_sky, torch.zeros(3, 200, 300)):
        assert picture_in(image) == Crop.whole((200, 300))


@pytest.mark.parametrize("steady", [True, False])
@pytest.mark.parametrize("bars", [{"rows": 16}, {"columns": 30}])
def test_bars_stay_black_and_do_not_change_the_picture(bars, steady, morph, pan, night):
    style = night[:, :1, :1] + 0.2 * torch.rand(3, 256, 256)  # Cropping cannot change it much.
    plain = morph(pan[:4], style.clamp(0, 1), steady=steady).frames
    framed = morph(barred(pan[:4], **bars), style.clamp(0, 1), steady=steady).frames
    is_picture = barred(torch.ones(96, 96), **bars).bool()
    assert framed[..., ~is_picture].max() == 0
    inside = framed[..., is_picture].view_as(plain)
    assert psnr(resize(inside, (12, 12)), resize(plain, (12, 12))).min() > 35


def test_a_lettercroped_still_is_painted_as_if_it_had_no_bars(pan, night):
    plain, framed = (
        stylelab.paint(photo, night, brush="fine", progress=False).image
        for photo in (pan[0], barred(pan[0], rows=16))
    )
    assert torch.allclose(framed, barred(plain, rows=16), atol=1e-4)


@pytest.mark.parametrize("steady", [True, False])
def test_bars_may_come_and_go(steady, morph, pan, night):
    source = pan[:6].clone()
    source[2:4, :, :12], source[2:4, :, -12:] = 0, 0
    tops = morph(source, night, steady=steady).frames[:, :, :12].mean((1, 2, 3))
    assert (tops > 0).tolist() == [True, True, False, False, True, True]


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("veil", [0, 1])
def test_a_fade_follows_the_sources_ramp(veil, backwards, morph, pan, night):
    ramp = torch.cat([torch.ones(3), torch.linspace(1, 0, 13), torch.zeros(2)])
    ramp = ramp.flip(0) if backwards else ramp
    source = veil + ramp[:, None, None, None] * (pan[: len(ramp)] - veil)
    left = (morph(source, night).frames - veil).abs().mean((1, 2, 3))
    assert (left / left.max() - ramp).abs().max() < 0.12 and left[ramp == 0].max() == 0


def test_exposure_by_hand():
    def after(*shares):
        return exposure_after([Light(0.5 * share, 0.2 * share) for share in shares], BLACK)

    assert after(1, 1, 0.8, 0.6, 0.4) == pytest.approx(0.4, abs=0.01)
    assert after(1, 1, 2, 1, 1) == 1  # A flash.
    assert after(1, 0.8, 0.6, *[0.6] * 60) == 1  # A dim scene is given time to recover.
    paler_and_plainer = [Light(0.5 + 0.1 * i, 0.2 - 0.04 * i) for i in range(4)]
    assert exposure_after(paler_and_plainer, BLACK) == 1


@pytest.mark.parametrize("kind", ["tensor", "folder/", "mask.mp4"])
def test_a_mask_may_move(kind, morph, pan, night, tmp_path):
    source = (pan[:3] * 255).round() / 255
    masks = torch.stack([torch.arange(96) < edge for edge in (16, 48, 80)])
    masks = masks[:, None, None].expand(3, 1, 96, 96)
    if kind != "tensor":
        frames = masks.float().expand(-1, 3, -1, -1)
        masks = save_video(frames, open_clip(frames), f"{tmp_path}/{kind}")
    painted, masked = morph(source, night).frames, morph(source, night, mask=masks).frames
    for i, edge in enumerate((16, 48, 80)):
        assert psnr(masked[i, ..., : edge - 2], painted[i, ..., : edge - 2]) > 45
        assert psnr(masked[i, ..., edge + 2 :], source[i, ..., edge + 2 :]) > 45
    assert morph(source, night, mask=masks, frames=2).frames.shape == (2, 3, 96, 96)
    with pytest.raises(ValueError, match="mask has 3 frames and the clip 5"):
        morph(pan[:5], night, mask=masks)


def test_a_result_has_the_sources_size_and_its_finest_detail(morph, pan, night, capsys):
    source = resize(pan[:2], (720, 1280)).clamp(0.2, 0.8)
    lines = 0.1 * (torch.arange(1280) % 2 - 0.5)  # Too fine for any scale.
    frames = morph(source + lines, night, brush="fine", progress=True).frames
    assert frames.shape == source.shape
    assert (frames * lines).mean() / lines.square().mean() == pytest.approx(0.5, abs=0.1)
    first_line = capsys.readouterr().err.splitlines()[0]
    assert first_line == "2 frames, 1280 x 720, model pocket on cpu"


@pytest.mark.parametrize(
    ("how", "shape"),
    [({}, (1080, 1920)), ({"preset": "paper"}, (256, 455)), ({"size": 9}, (9, 16))],
)
def test_the_size_that_is_made_of_4k(how, shape, morph, night):
    source = torch.zeros(3, 1, 1).expand(1, 3, 2160, 3840)
    assert morph(source, night, strength=0, **how).clip.shape == shape


def test_a_video_is_decoded_once(morph, pan, night, tmp_path, monkeypatch):
    source = save_video(pan[:8], open_clip(pan[:8]), tmp_path / "in.mp4")
    opened, decode = [], clips.decode
    monkeypatch.setattr(clips, "decode", lambda *how: opened.append(how) or decode(*how))
    morph(source, [night, 1 - night], tmp_path / "out.mp4")
    assert len(opened) == 1
