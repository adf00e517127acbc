import errno

import pytest
import torch
from PIL import Image

import stylelab
from stylelab.media.clips import open_clip
from stylelab.media.encode import save_video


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
