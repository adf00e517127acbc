import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import torch
from PIL import Image

import stylelab
from stylelab.media.clips import open_clip
from stylelab.media.encode import save_video
from stylelab.media.files import writing


def test_an_existing_output_needs_force_and_an_input_is_never_replaced(picture, tmp_path):
    photo = stylelab.save_image(picture("cat"), tmp_path / "photo.png")
    (tmp_path / "link.png").symlink_to(photo)
    before, result = photo.read_bytes(), stylelab.shuffle(photo, picture("mosaic"))
    for attempt in (
        lambda: result.save(photo, force=True),
        lambda: stylelab.shuffle(photo, picture("mosaic"), tmp_path / "link.png", force=True),
        lambda: stylelab.shuffle(picture("mosaic"), Image.open(photo), photo, force=True),
        lambda: stylelab.morph(tmp_path, picture("mosaic"), tmp_path, force=True),
    ):
        with pytest.raises(FileExistsError, match="input"):
            attempt()
    assert photo.read_bytes() == before
    out = stylelab.save_image(picture("coffee"), tmp_path / "out.png")
    with pytest.raises(FileExistsError, match="force=True"):
        result.save(out)
    assert torch.allclose(
        stylelab.load_image(result.save(out, force=True)), result.image, atol=0.002
    )


def test_force_replaces_frames_but_never_a_folder_of_other_files(tmp_path):
    frames, out = torch.rand(3, 3, 8, 8), f"{tmp_path}/out/"
    save_video(frames, open_clip(frames), out)
    folder = save_video(frames[:2], open_clip(frames[:2]), out, force=True)
    assert len(list(folder.iterdir())) == 2
    (folder / "thesis.tex").write_text("precious")
    with pytest.raises(FileExistsError, match="other files"):
        save_video(frames, open_clip(frames), out, force=True)


@pytest.mark.parametrize("ending", [".mp4", ".gif", "/"])
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_write_leaves_the_earlier_result_and_nothing_else(ending, failure, tmp_path):
    frames, out = torch.rand(4, 3, 16, 16), f"{tmp_path}/out{ending}"
    save_video(frames, open_clip(frames), out)

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def failing():
        yield from 1 - frames[:2]
        raise failure

    before = contents()
    with pytest.raises(type(failure)):
        save_video(failing(), open_clip(frames), out, force=True)
    assert contents() == before


def test_an_unwritable_folder_is_tried_once_and_never_through_tempfile(tmp_path, monkeypatch):
    """Windows denies the write although `os.access` allows it, so `tempfile` keeps trying."""
    attempts, mkdir = [], Path.mkdir

    def denied(path, *arguments, **options):
        if path.parent != tmp_path:
            return mkdir(path, *arguments, **options)
        attempts.append(path)
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "mkdir", denied)
    for name in ("TemporaryFile", "mkstemp", "mkdtemp"):
        monkeypatch.delattr(tempfile, name)
    with pytest.raises(OSError, match="out.png: cannot be written .Access is denied"):
        stylelab.save_image(torch.rand(3, 4, 4), tmp_path / "out.png")
    assert len(attempts) == 1


def test_a_draft_is_made_in_a_folder_with_ordinary_permissions(tmp_path):
    (tmp_path / "plain").mkdir()
    with writing(tmp_path / "out.txt", force=False) as draft:
        draft.write_text("done")
        assert draft.parent.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_killed_runs_draft_is_removed_and_a_living_runs_is_not(tmp_path):
    with writing(out := tmp_path / "out.txt", force=True) as draft:
        draft.write_text("first")
    with subprocess.Popen([sys.executable, "-c", ""]) as finished:
        pass
    ours = f"-{os.getpid()}-"
    dead, living = (
        tmp_path / draft.parent.name.replace(ours, f"-{owner}-")
        for owner in (finished.pid, os.getppid())
    )
    for folder in (dead, living):
        folder.mkdir()
        (folder / "draft.txt").write_text("half")
    with writing(out, force=True) as draft:
        draft.write_text("second")
    assert set(tmp_path.iterdir()) == {out, living}


@pytest.mark.parametrize("ending", [".mp4", ".webm", ".gif"])
@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_disk_that_fills_gives_one_line(ending, share, tmp_path, capfd):
    resource = pytest.importorskip("resource")
    frames = torch.rand(6, 3, 96, 96)
    whole = save_video(frames, open_clip(frames), tmp_path / f"whole{ending}")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * whole.stat().st_size), limits[1]))
    try:
        with pytest.raises(OSError, match=f"out{ending}: not written .File too large"):
            save_video(frames, open_clip(frames), tmp_path / f"out{ending}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert capfd.readouterr().err == ""
    assert list(tmp_path.iterdir()) == [whole]


def test_a_folder_survives_a_replacement_that_fails(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (folder := tmp_path / "frames").mkdir()
    (folder / "frame_000001.png").write_text("mine")
    monkeypatch.setattr(type(folder), "replace", interrupt)
    with pytest.raises(KeyboardInterrupt), writing(folder, force=True) as draft:
        draft.mkdir()
    assert (folder / "frame_000001.png").read_text() == "mine"
