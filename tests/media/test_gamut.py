"""HDR and wide-gamut files, made here from the standards' published formulas and matrices."""

import av
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import stylelab
from stylelab.media import ffmpeg

FROM_BT709 = {  # BT.2087 and SMPTE EG 432-1.
    9: [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]],
    12: [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
}
PATCHES = [[200, 60, 60], [70, 190, 80], [60, 70, 210], [230, 200, 70], [128, 128, 128]]
WANTED = np.array([PATCHES]).repeat(32, 0).repeat(16, 1)


def srgb(light):
    return 1.055 * light ** (1 / 2.4) - 0.055


def pq(light):
    power = (203 * light / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(light, per_channel):
    shown = 203 * light / 1000
    level = shown if per_channel else (shown @ [0.2627, 0.6780, 0.0593])[..., None]
    scene = shown * level ** (-0.2 / 1.2)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


def stored(primaries, transfer, per_channel=False):
    light = ((WANTED / 255 + 0.055) / 1.055) ** 2.4 @ np.transpose(FROM_BT709[primaries])
    signal = hlg(light, per_channel) if transfer == 18 else {13: srgb, 16: pq}[transfer](light)
    return (signal * 255).round().astype(np.uint8)


def write_png(path, levels, primaries, transfer):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([primaries, transfer, 0, 1]))
    Image.fromarray(levels).save(path, pnginfo=chunks)


def write_heic(path, levels, primaries, transfer):
    tags = {"color_primaries": primaries, "transfer_characteristics": transfer}
    Image.fromarray(levels).save(path, quality=-1, chroma=444, matrix_coefficients=0, **tags)


def write_avif(path, levels, primaries, transfer):
    Image.fromarray(levels).save(path, quality=100, subsampling="4:4:4")
    data = path.read_bytes()
    at = data.index(b"nclx") + 4
    path.write_bytes(data[:at] + bytes([0, primaries, 0, transfer]) + data[at + 4 :])


def write_mp4(path, levels, primaries, transfer):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264rgb", 10, {"crf": "0"}, pix_fmt="rgb24")
        stream.cctx.height, stream.cctx.width, _ = levels.shape
        stream.cctx.color_primaries, stream.cctx.color_trc = primaries, transfer
        container.mux(
            stream.encode(av.VideoFrame.from_ndarray(levels, "rgb24")) + stream.encode(None)
        )


WRITERS = {".png": write_png, ".heic": write_heic, ".avif": write_avif, ".mp4": write_mp4}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("tags", [(9, 16), (9, 18), (9, 13), (12, 13), (12, 16)], ids=str)
def test_tagged_colours_come_to_srgb(tags, suffix, tmp_path):
    levels = stored(*tags, per_channel=suffix == ".avif")
    WRITERS[suffix](path := tmp_path / f"x{suffix}", levels, *tags)
    [read] = stylelab.read_frames(path)
    assert np.abs(levels - WANTED).mean() > 6
    assert np.abs(255 * read.permute(1, 2, 0).numpy() - WANTED).mean() < 4


def test_an_hlg_still_that_ffmpeg_made_comes_back_as_it_was(picture, tmp_path):
    photo = stylelab.save_image(picture("coffee"), tmp_path / "photo.png")
    to_hlg = "zscale=tin=13:pin=1:t=18:p=9:m=9:r=tv:npl=203,format=yuv444p10le"
    ffmpeg.run("-i", photo, f"-vf {to_hlg} -crf 0 -cpu-used 8", path := tmp_path / "x.avif")
    assert 255 * (stylelab.load_image(path) - stylelab.load_image(photo)).abs().mean() < 2


def test_declining_the_profile_declines_the_tags_too(tmp_path):
    write_png(tmp_path / "x.png", stored(9, 16), 9, 16)
    read = stylelab.load_image(tmp_path / "x.png", profile=False)
    assert np.array_equal((255 * read).round().permute(1, 2, 0), stored(9, 16))
