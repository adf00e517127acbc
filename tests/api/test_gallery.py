import shutil
from functools import partial

import pytest
import torch
from PIL import Image

import stylelab
from stylelab.api.inputs import named
from stylelab.cli import main
from stylelab.media import sheets
from stylelab.models.hooks import own_frame
from stylelab.painting import inversion
from stylelab.soyo import ddim

paint = partial(stylelab.paint, progress=False)
NIGHT, MOSAIC, CAT = (str(stylelab.sample(name)) for name in ("starry_night", "mosaic", "cat"))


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
    assert (
        Image.open(out / "tall__mosaic.jpg").tobytes()
        == Image.open(tmp_path / "alone.jpg").tobytes()
    )
    assert repr(alone) == "PaintResult(41 x 63)" and alone._repr_jpeg_()[:2] == b"\xff\xd8"


def test_each_painting_is_inverted_once_for_each_scale(album, small, monkeypatch):
    inversion.RECENT.clear()
    inverted, record = [], ddim.recording
    monkeypatch.setattr(ddim, "recording", lambda *how: inverted.append(1) or record(*how))
    gallery = paint(album, [NIGHT, MOSAIC])
    scales, paintings = 2, 2
    assert len(inverted) == scales * paintings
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
    assert [given.name for given in named(files)] == ["a", "A-2", "a-3", "a-2-2", "5", "é" * 55]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_killed_job_paints_only_what_is_missing(album, small, tmp_path, interrupt_at):
    paint(album, [NIGHT, MOSAIC], tmp_path / "whole")
    calls = interrupt_at(5)  # Each picture has two scales.
    with pytest.raises(KeyboardInterrupt):
        paint(album, [NIGHT, MOSAIC], tmp_path / "out")
    assert len(contents(tmp_path / "out")) == 2
    for force in (False, True):
        assert len(paint(album, [NIGHT, MOSAIC], tmp_path / "out", force=force).paths) == 4
        assert len(calls) == 5 + 4 and contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_a_second_painting_joins_the_folder_and_its_sheet(album, small, tmp_path, monkeypatch):
    shown, sheet = [], sheets.contact_sheet
    monkeypatch.setattr(sheets, "contact_sheet", lambda *how: shown.append(how[0]) or sheet(*how))
    paint(album, NIGHT, tmp_path / "out")
    shutil.copy(CAT, tmp_path / "out/not__ours.jpg")
    paint(album, MOSAIC, tmp_path / "out")
    names = [f"{a}__{b}" for a in ("tall", "wide") for b in ("mosaic", "starry_night")]
    assert [name for name, _ in shown[-1]] == names


CHANGES = [{"strength": 0.6}, {"seed": 1}, {"size": 30}, {"match_colours": 0}, {"brush": "fine"}]
CHANGES += [{"mask": torch.rand(40, 60)}, {"policy": own_frame}, "photo", "painting", "damage"]


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: str(change)[:16])
def test_another_result_is_neither_taken_for_done_nor_replaced(change, album, small, tmp_path):
    photo, painting = album / "wide.jpg", shutil.copy(NIGHT, tmp_path / "style.jpg")
    job = partial(paint, [photo], painting, f"{tmp_path}/out/")
    result = job(policy=own_frame if change == {"policy": own_frame} else None).paths["wide__style"]
    if change == "damage":
        result.write_bytes(result.read_bytes()[:-300])
    elif isinstance(change, str):
        shutil.copy(MOSAIC, photo if change == "photo" else painting)
    before, how = contents(result.parent), {} if isinstance(change, str) else change
    with pytest.raises(FileExistsError, match="wide__style.jpg.*force=True"):
        job(**how)
    assert contents(result.parent) == before
    job(force=True, **how)
    assert result.read_bytes() != before[result.name]


def test_a_kill_between_a_png_and_its_jpeg_is_resumed(small, tmp_path):
    Image.new("RGBA", (20, 20), (200, 0, 0, 128)).save(tmp_path / "glass.png")
    job = partial(paint, tmp_path / "glass.png", MOSAIC, f"{tmp_path}/out/")
    job().paths["glass__mosaic"].unlink()
    assert job().paths["glass__mosaic"].exists()


def test_a_photo_too_wide_for_a_jpeg_is_skipped(album, small, tmp_path):
    Image.new("RGB", (66_000, 1)).save(album / "a_panorama.png")
    gallery = paint(album, NIGHT, tmp_path / "out")
    assert len(gallery.paths) == 2 and "a_panorama.png" in gallery.skipped[0]


@pytest.mark.parametrize("output", [None, "out"])
def test_names_that_collide_lose_no_picture(output, small, picture, tmp_path):
    a, ab, bc, c = (
        stylelab.save_image(picture("cat", 20), tmp_path / f"{name}.png")
        for name in ("a", "a__b", "b__c", "c")
    )
    gallery = paint([a, ab], [bc, c], output and tmp_path / output)
    assert {*gallery.pictures, *gallery.paths} == {"a__b__c", "a__b__c-2", "a__c", "a__b__b__c"}


def test_a_folder_takes_a_mix(album, small):
    gallery = paint(album, [NIGHT, MOSAIC], mix=[1, 2])
    alone = paint(album / "wide.jpg", [NIGHT, MOSAIC], mix=[1, 2])
    assert gallery.pictures["wide__starry_night+mosaic"].image.equal(alone.image)
