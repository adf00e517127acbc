"""Good pixels behind bad metadata, rare TIFFs, animations and folders."""

import struct

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms, PngImagePlugin

import stylelab
from stylelab.media.clips import open_clip
from stylelab.media.encode import save_video
from stylelab.media.masks import load_mask
from stylelab.media.pixels import to_pil
from tests.media.recordings import numbered, numbers_in

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RAMP = np.linspace(0, 1, 8 * 12).reshape(8, 12)
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def error(path, wanted):
    read = stylelab.load_image(path)
    assert read.shape[1:] == wanted.shape[-2:]
    return float((read - torch.as_tensor(wanted)).abs().mean() * 255)


def directory(entries, order="<"):
    """A TIFF header and one directory of (tag, type, count, four bytes)."""
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(entries))
    return header + b"".join(struct.pack(f"{order}HHI4s", *entry) for entry in entries) + bytes(4)


def write_tiff(path, data, bits, photometric, order="<", floats=False, samples=1, turn=1):
    tags = {256: 12, 257: 8, 258: bits, 259: 1, 262: photometric, 273: 0, 274: turn}
    tags |= {277: samples, 278: 8, 279: len(data), 339: 3 if floats else 1}
    tags[273] = len(directory([])) + 12 * len(tags)
    entries = [(tag, 3, 1, struct.pack(f"{order}H", value)) for tag, value in tags.items()]
    path.write_bytes(directory(entries, order) + data)
    return path


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_a_mistyped_exif_entry_does_not_hide_the_orientation(suffix, picture, tmp_path):
    cat, path = picture("cat", 48, 64), tmp_path / f"x{suffix}"
    exif = directory([(0x0112, 3, 1, b"\6"), (0x011A, 2, 3, b"72")])  # A resolution, as text.
    to_pil(cat.rot90(1, (1, 2))).save(path, exif=b"Exif\0\0" + exif, quality=95)
    assert error(path, cat) < 4


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize(
    "metadata",
    [
        {"exif": b"Exif\0\0no header here"},
        {"exif": b"Exif\0\0" + directory([(0x0112, 3, 1, b"\6")])[:12]},
        {"exif": b"Exif\0\0" + directory([(0x0112, 2, 3, b"up")])},
        {"icc_profile": b"not a profile"},
        {"icc_profile": SRGB[:300]},
    ],
    ids=["junk", "cut", "word", "junk profile", "cut profile"],
)
def test_junk_metadata_is_ignored(metadata, suffix, picture, tmp_path):
    to_pil(cat := picture("cat")).save(path := tmp_path / f"x{suffix}", quality=95, **metadata)
    assert error(path, cat) < 4


@pytest.mark.parametrize("suffix", [".avif", ".heic"])
def test_junk_exif_in_a_phones_formats_is_ignored(suffix, picture, tmp_path):
    exif = directory([(0x010F, 2, 4, b"cam")], ">")
    to_pil(cat := picture("cat")).save(path := tmp_path / f"x{suffix}", exif=exif, quality=95)
    assert b"MM\0*" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"MM\0*", b"junk"))
    assert error(path, cat) < 4


def test_a_png_with_much_text_or_with_a_bad_checksum_on_it(picture, tmp_path):
    cat, path, text = picture("cat"), tmp_path / "x.png", PngImagePlugin.PngInfo()
    text.add_text("workflow", "node " * 10**6, zip=True)
    to_pil(cat).save(path, pnginfo=text)
    assert error(path, cat) < 0.5
    path.write_bytes(path.read_bytes().replace(b"workflow", b"workfl0w"))
    assert error(path, cat) < 0.5


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("photometric", [0, 1], ids=["min-is-white", "min-is-black"])
@pytest.mark.parametrize("bits", [8, 12, 16])
def test_grey_tiffs(bits, photometric, order, tmp_path):
    levels = ((RAMP if photometric else 1 - RAMP) * (2**bits - 1)).round().astype(int)
    if bits == 12:
        data = bytes.fromhex("".join(f"{level:03x}" for level in levels.flat))
    else:
        data = levels.astype(f"{order}u{bits // 8}").tobytes()
    assert error(write_tiff(tmp_path / "x.tif", data, bits, photometric, order), RAMP) < 1


@pytest.mark.parametrize("turn", [1, 6])
def test_a_colour_tiff_of_floats(turn, tmp_path):
    rgb = np.stack([RAMP, 1 - RAMP, RAMP**2], axis=2)
    data = rgb.astype("<f4").tobytes()
    path = write_tiff(tmp_path / "x.tif", data, 32, 2, floats=True, samples=3, turn=turn)
    upright = np.rot90(rgb, -1).copy() if turn == 6 else rgb
    assert error(path, upright.transpose(2, 0, 1)) < 1


@pytest.mark.parametrize(
    ("scale", "bits", "cause"), [(1, 64, "kind of samples"), (255, 32, "floats in .0, 1")]
)
def test_a_tiff_that_cannot_be_read_gets_its_true_cause(scale, bits, cause, tmp_path):
    data = (scale * RAMP).astype(f"<f{bits // 8}").tobytes()
    with pytest.raises(ValueError, match=f"x.tif: (?!damaged).*{cause}"):
        stylelab.load_image(write_tiff(tmp_path / "x.tif", data, bits, 1, floats=True))


@pytest.mark.parametrize("samples", [1, 3])
def test_a_tiff_of_half_floats_is_refused_and_not_misread(samples, tmp_path):
    data = RAMP.repeat(samples).astype("<f2").tobytes()
    path = write_tiff(tmp_path / "x.tif", data, 16, min(samples, 2), floats=True, samples=samples)
    with pytest.raises(ValueError, match="x.tif: (?!damaged).*kind of samples"):
        stylelab.load_image(path)


@pytest.mark.parametrize("colour", [(255, 0, 0), (0, 0, 128), (0, 0, 0), (255, 255, 255)])
def test_paint_of_any_colour_on_transparency_masks_fully(colour):
    mask = Image.new("RGBA", (12, 8), (0, 255, 0, 0))
    mask.paste((*colour, 255), (0, 0, 6, 8))
    assert load_mask(mask, (8, 12)).tolist() == [[1] * 6 + [0] * 6] * 8


def test_grey_paint_on_transparency_masks_in_part():
    mask = Image.new("RGBA", (12, 8))
    mask.paste((51, 51, 51, 255), (0, 0, 6, 8))
    assert load_mask(mask, (8, 12))[0].tolist() == pytest.approx([0.2] * 6 + [0] * 6)


def pictures(numbers):
    return [Image.fromarray(array) for array in numbered(numbers, (16, 24))]


def with_hole(image):
    image = image.convert("RGBA")
    image.paste(0, (6, 0, 18, 16))
    return image


@pytest.mark.parametrize("ending", [b"", b";<!-- a web server's footer -->"])
def test_a_gif_need_not_end_in_its_last_byte(ending, tmp_path):
    first, *others = pictures(range(3))
    first.save(path := tmp_path / "x.gif", save_all=True, append_images=others)
    path.write_bytes(path.read_bytes()[:-1] + ending)
    assert numbers_in(path) == [0, 1, 2]


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_an_opaque_gif_that_clears_each_frame_stays_opaque(mode, tmp_path):
    first, *others = (image.convert(mode) for image in pictures(range(3)))
    path = tmp_path / "x.gif"
    first.save(path, save_all=True, append_images=others, disposal=2, optimize=False)
    assert numbers_in(path) == [0, 1, 2]
    assert [len(frame) for frame in open_clip(path).frames()] == [3, 3, 3]


@pytest.mark.parametrize("blend", [0, 1])
def test_an_apngs_poster_is_never_seen(blend, tmp_path):
    poster, path = pictures([9])[0].convert("RGBA"), tmp_path / "x.png"
    frames = [with_hole(image) for image in pictures([0, 1])]
    poster.save(path, save_all=True, append_images=frames, default_image=True, blend=blend)
    read = list(open_clip(path).frames())
    assert [round(255 * float(frame[0, 0, -1])) for frame in read] == [20, 30]
    assert [float(frame[3].mean()) for frame in read] == [0.5, 0.5]


@pytest.mark.parametrize("ending", [".webm", ".gif"])
@pytest.mark.parametrize("kind", ["x.png", "x.gif", "x.webp", "folder", "list"])
def test_transparency_that_comes_after_the_first_frame(kind, ending, tmp_path):
    first, second = pictures([0, 1])
    frames, source = [first.convert("RGBA"), with_hole(second)], tmp_path / kind
    how = {"disposal": 2} if kind == "x.gif" else {}
    if kind == "folder":
        source.mkdir()
        for number, frame in enumerate(frames):
            frame.save(source / f"{number}.png")
    elif kind != "list":
        frames[0].save(source, save_all=True, append_images=frames[1:], duration=100, **how)
    clip = open_clip(frames if kind == "list" else source)
    out = save_video(clip.frames(), clip, tmp_path / f"out{ending}")
    opacities = [float(frame[3].mean()) for frame in open_clip(out).frames()]
    assert opacities == pytest.approx([1, 0.5], abs=0.02)


def test_transparency_that_comes_after_two_opaque_frames_of_a_gif(tmp_path):
    first, second, third = (image.convert("RGBA") for image in pictures(range(3)))
    path, later = tmp_path / "x.gif", [second, with_hole(third)]
    first.save(path, save_all=True, append_images=later, disposal=[1, 2, 2])
    assert [float(frame[3].mean()) for frame in open_clip(path).frames()] == [1, 1, 0.5]


def write_series(folder, name, numbers):
    for index, image in enumerate(pictures(numbers)):
        image.save(folder / name.format(index))


@pytest.mark.parametrize("other", ["{}_depth.png", "mask{}.png"])
def test_a_series_is_told_from_its_companion(other, tmp_path):
    write_series(tmp_path, "{}.png", [0, 1, 2])
    write_series(tmp_path, other, [9, 9, 9])
    assert numbers_in(tmp_path) == [0, 1, 2]


@pytest.mark.parametrize("names", [("{}_left.png", "{}_right.png"), ("{}.png", "{}.jpg")])
def test_two_equal_series_are_refused(names, tmp_path):
    for name in names:
        write_series(tmp_path, name, [0, 1])
    with pytest.raises(ValueError, match="two series of frames"):
        open_clip(tmp_path)


def test_pictures_that_are_no_series_are_all_frames(tmp_path):
    for number, name in enumerate(["dawn.png", "dusk.jpg", "noon.png"]):
        write_series(tmp_path, name, [number])
    assert numbers_in(tmp_path) == [0, 1, 2]
