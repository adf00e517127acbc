import io
import struct
import subprocess
import sys
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms, PngImagePlugin

import stylelab
from stylelab.media.images import SUFFIXES, image_shape, read_image
from stylelab.media.masks import load_mask
from stylelab.media.pixels import to_pil


def error(a, b):
    assert a.shape == b.shape
    return float((a - b).abs().mean() * 255)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "AVIF", "HEIF", "BMP"])
def test_formats_are_known_by_content(kind, picture, tmp_path):
    cat, path = picture("cat", 48, 64), tmp_path / "café au lait.txt"
    to_pil(cat).save(path, kind, **{} if kind == "TIFF" else {"quality": 95})
    assert error(stylelab.load_image(path), cat) < 4


STORED = {  # How a camera stores an upright picture under each EXIF orientation.
    1: lambda x: x,
    2: lambda x: x.flip(2),
    3: lambda x: x.flip(1, 2),
    4: lambda x: x.flip(1),
    5: lambda x: x.mT,
    6: lambda x: x.rot90(1, (1, 2)),
    7: lambda x: x.mT.flip(1, 2),
    8: lambda x: x.rot90(-1, (1, 2)),
}


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif", ".heic"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_reads_upright(orientation, suffix, picture, tmp_path):
    cat, exif, path = picture("cat", 48, 64), Image.Exif(), tmp_path / f"x{suffix}"
    exif[0x0112] = orientation
    quality = {} if suffix == ".tif" else {"quality": 95}
    to_pil(STORED[orientation](cat)).save(path, exif=exif.tobytes(), **quality)
    assert error(stylelab.load_image(path), cat) < 4
    assert stylelab.load_image(path, 24).shape == (3, 24, 32)


def test_the_colour_profile_is_applied_unless_declined(picture, tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    coffee = picture("coffee")
    to_pil(coffee.flip(0)).save(tmp_path / "x.png", icc_profile=swapped)
    assert error(stylelab.load_image(tmp_path / "x.png"), coffee) < 1
    assert error(stylelab.load_image(tmp_path / "x.png", profile=False), coffee.flip(0)) < 0.5


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "CMYK", "I;16", "F"])
def test_modes(mode, picture, tmp_path):
    grey = picture("cameraman")
    deep = {"I;16": (grey[0].numpy() * 65535).astype(np.uint16), "F": grey[0].numpy()}
    image = Image.fromarray(deep[mode]) if mode in deep else to_pil(grey).convert("L").convert(mode)
    image.save(tmp_path / "x.tif")
    assert error(read_image(tmp_path / "x.tif"), grey) < 1


def test_transparency_is_kept_for_content_and_never_shows_as_style(picture, tmp_path):
    rgba = torch.cat([picture("cameraman"), torch.ones(1, 64, 64)])
    hidden = torch.tensor([0.0, 1, 0, 0])[:, None, None]
    rgba[:, :, :20], rgba[:, 30:40, 30:40] = hidden, hidden
    to_pil(rgba).save(cutout := tmp_path / "cutout.png")
    stylelab.shuffle(cutout, picture("mosaic"), tmp_path / "out.png")
    assert torch.equal(read_image(tmp_path / "out.png")[3], rgba[3])
    image = stylelab.shuffle(picture("cat"), cutout, method="sort").image
    assert (image[1] - image[0]).max() < 0.02


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_output_format_round_trips_without_metadata(suffix, picture, tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "SecretCamera"
    exif.get_ifd(0x8825)[2] = (51.0, 30.0, 0.0)
    to_pil(picture("cat")).save(tmp_path / "in.jpg", exif=exif, comment="SecretCamera")
    result = stylelab.shuffle(tmp_path / "in.jpg", picture("cat"), out := tmp_path / f"out{suffix}")
    assert error(stylelab.load_image(out), result.image) < 4
    assert b"SecretCamera" not in out.read_bytes()
    assert 0x8825 not in Image.open(out).getexif()


def png_claiming(width, height):
    Image.new("L", (1, 1)).save(file := io.BytesIO(), "PNG")
    data = file.getvalue()
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not a readable image"),
        (stylelab.sample("cat").read_bytes()[:9000], "cut short"),
        (stylelab.sample("t1").read_bytes()[:9000], "cut short"),
        (png_claiming(20_000, 20_000), "300 megapixels"),
    ],
    ids=["empty", "html", "jpeg", "png", "huge"],
)
def test_broken_files_name_the_file_and_the_cause(data, cause, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(data)
    with pytest.raises(ValueError, match=f"bad.jpg.*{cause}"):
        stylelab.load_image(tmp_path / "bad.jpg")


def test_importing_leaves_pillows_limits_alone():
    limits = "print(Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK)"
    code = f"from PIL import Image, PngImagePlugin; {limits}; import stylelab.media.clips; {limits}"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    before, after = printed.stdout.splitlines()
    assert before == after


@pytest.mark.filterwarnings("error")
def test_the_limit_holds_in_every_thread_and_is_not_left_behind(tmp_path):
    def settings():
        return Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK, list(warnings.filters)

    def read(_):
        with pytest.raises(ValueError, match="300 megapixels"):
            stylelab.read_frames(tmp_path / "huge.png")
        return image_shape(tmp_path / "large.tif"), stylelab.load_image(gif).shape

    (tmp_path / "huge.png").write_bytes(png_claiming(20_000, 20_000))
    Image.new("1", (16_000, 16_000)).save(tmp_path / "large.tif", compression="group4")
    black, white = Image.new("L", (4, 4)), Image.new("L", (4, 4), 255)
    black.save(gif := tmp_path / "x.gif", save_all=True, append_images=[white])
    before, half_read = settings(), stylelab.read_frames(gif)
    next(half_read)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(read, range(200))) == {((16_000, 16_000), (3, 4, 4))}
    assert settings() == before
    with pytest.raises(Image.DecompressionBombError):
        Image.open(tmp_path / "large.tif")


@pytest.mark.parametrize(
    "tensor", [torch.rand(8, 8, 3), torch.rand(3, 8, 8) * 255, torch.full((3, 8, 8), torch.nan)]
)
def test_a_tensor_that_is_not_an_image_is_refused(tensor):
    with pytest.raises(ValueError, match="an image tensor"):
        stylelab.load_image(tensor)


def test_masks_may_be_grey_boolean_or_cut_out():
    wanted = torch.zeros(8, 12)
    wanted[:, 6:] = 1
    white, black = (torch.cat([torch.full((3, 8, 12), v), wanted[None]]) for v in (1.0, 0.0))
    for source in (wanted, wanted.bool(), to_pil(white), to_pil(black)):
        assert torch.equal(load_mask(source, (8, 12)), wanted)
    with pytest.raises(ValueError, match="aspect ratio"):
        load_mask(wanted, (120, 80))


def test_a_tensor_is_not_enlarged_beyond_memory():
    with pytest.raises(MemoryError, match="GB of memory"):
        stylelab.load_image(torch.rand(3, 4, 4), size=10**6)
