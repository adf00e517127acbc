import pytest
import torch

from stylelab.film.resume import Checkpoints, remembered

IMAGES = torch.linspace(0, 1, 3 * 3 * 32 * 32).reshape(3, 3, 32, 32)


def interrupted(checkpoints, images):
    """Double each image and then stop, as at Ctrl-C. Gives the results and how many were new."""
    computed = []

    def double(image):
        computed.append(image)
        return 2 * image

    with pytest.raises(KeyboardInterrupt), checkpoints.until_done():
        results = [remembered(checkpoints, double, image) for image in images]
        raise KeyboardInterrupt
    return torch.stack(results), len(computed)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-100], lambda data: data[:-100] + bytes(100)],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_checkpoint_is_computed_again_once(damage, tmp_path):
    checkpoints = Checkpoints(tmp_path / "out.mp4", "settings")
    interrupted(checkpoints, IMAGES)
    path = min(checkpoints.folder.iterdir())
    path.write_bytes(damage(path.read_bytes()))
    for expected in (1, 0):
        results, computed = interrupted(checkpoints, IMAGES)
        assert torch.equal(results, 2 * IMAGES)
        assert computed == expected


def test_only_disk_that_this_run_reuses_is_credited(tmp_path):
    ours, other = (Checkpoints(tmp_path / "out.mp4", seed) for seed in (1, 2))
    assert ours.credited_bytes() == 0
    interrupted(ours, IMAGES)
    interrupted(other, IMAGES[:1])
    finished = ours.credited_bytes()
    assert finished == pytest.approx(IMAGES.nbytes, rel=0.02)

    killed = ours.folder / ".stylelab-killed"
    killed.mkdir()
    (killed / "draft").write_bytes(bytes(5000))
    with ours.until_done():
        assert ours.credited_bytes() == finished
    assert not list(tmp_path.iterdir())
