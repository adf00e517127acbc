import hashlib
import http.server
import os
import socket
import subprocess
import sys
import zipfile
from functools import partial

import pandas as pd
import pytest
import torch
from PIL import Image, ImageCms

import stylelab
from stylelab.bench import context, datasets, metrics, report, rows
from stylelab.bench.runner import Results, run
from stylelab.models import weights
from stylelab.pixelshuffler import deform, losses

pytestmark = pytest.mark.usefixtures("quick_metrics")

SMALL = {"methods": "sort,content", "subset": "2x2", "size": 32, "device": "cpu", "progress": False}


def numbers(results):
    return results.rows.set_index(["content", "style", "method"])[["lpips", "gram"]]


def test_a_killed_run_resumes_without_redoing_or_losing_a_row(tmp_path):
    whole = run("shuffle", output=tmp_path, **SMALL)
    [file] = whole.folder.glob("rows-*")
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(lines[:3]) + lines[3][:40])
    resumed = run("shuffle", output=tmp_path, **SMALL)
    assert file.read_text().splitlines(keepends=True)[:3] == lines[:3]
    assert len(file.read_text().splitlines()) == 8 and numbers(resumed).equals(numbers(whole))
    assert {"format", "settings", "versions", "hardware", "seconds"} <= set(whole.rows)
    assert (whole.rows.query("method == 'content'")["lpips"] < 1e-3).all()
    reseeded = run("shuffle", output=tmp_path, seed=1, **SMALL)
    assert reseeded.settings["seed"] == 1 and len(list(tmp_path.iterdir())) == 2
    assert len(run("shuffle", output=tmp_path, **SMALL | {"subset": "1"}).rows) == 2


def launch_two(*arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    launch += ["--main_process_ip", "127.0.0.1", "--main_process_port", port]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    subprocess.run([sys.executable, *launch, *arguments], check=True, timeout=300, env=loopback)


def test_two_processes_make_the_same_table(tmp_path):
    flags = ["--methods", "sort,content", "--subset", "2x2", "--size", "32", "--device", "cpu"]
    launch_two("-m", "stylelab", "bench", "shuffle", *flags, "-o", tmp_path / "two")
    [folder] = (tmp_path / "two").iterdir()
    assert [len(f.read_text().splitlines()) for f in folder.glob("rows-*")] == [4, 4]
    alone = run("shuffle", output=tmp_path / "one", **SMALL)
    pd.testing.assert_frame_equal(numbers(Results.open(folder)), numbers(alone), atol=2e-3)
    assert Results.open(folder).rows["marks"].between(0.01, 1).all()


def test_two_processes_make_one_row_of_a_users_function(tmp_path):
    how = SMALL | {"subset": "2", "output": str(tmp_path / "runs")}
    (script := tmp_path / "own.py").write_text(
        "from stylelab.bench.runner import run\n"
        f"run('shuffle', **{how} | {{'methods': lambda content, style: style}})"
    )
    launch_two(script)
    [folder] = (tmp_path / "runs").iterdir()
    assert len(list(folder.glob("rows-*"))) == 2 and len(Results.open(folder).rows) == 2


def test_rows_share_inversions(tmp_path, monkeypatch):
    inverted, invert = [], context.ddim.invert
    monkeypatch.setattr(
        context.ddim, "invert", lambda m, x, *rest: inverted.append(len(x)) or invert(m, x, *rest)
    )
    how = {"methods": "soyo,no-adain,no-asdm,crossfade", "subset": "1", "size": 32, "steps": 2}
    run("morph", output=tmp_path, frames=3, **how)
    assert sorted(inverted) == [1, 1, 1, 3]  # Two styles, the still and the clip.


@pytest.mark.parametrize(
    ("row", "how", "slack"), [("soyo", {"preset": "paper", "steps": 3}, 1.5), ("ours", {}, 0)]
)
def test_a_row_is_what_the_command_makes(row, how, slack, picture):
    """The paper preset inverts its paintings in one batch, which can round a pixel differently."""
    frames = torch.stack([picture(name, 48) for name in ("cat", "coffee", "rocket")])
    styles = torch.stack([picture(name, 48) for name in ("mosaic", "woodcut")])
    shared = context.Context({"model": "pocket", "steps": 3, "seed": 0}, torch.device("cpu"))
    command = stylelab.morph(frames, styles, model="pocket", device="cpu", progress=False, **how)
    levels = 255 * (rows.MORPH_ROWS[row](shared, frames, styles) - command.frames)
    assert levels.abs().max() <= slack
    assert levels.abs().mean() < 0.01


def test_fid_is_given_only_from_enough_results(tmp_path, monkeypatch):
    how = SMALL | {"methods": "style,content", "output": tmp_path}
    assert run("shuffle", **how).fid("style") is None
    monkeypatch.setattr(metrics, "FEWEST_FOR_FID", 4)
    results = run("shuffle", **how)
    assert results.fid("style") < 1 < results.fid("content")
    assert "FID (imagenet)" in report.markdown(results)


def test_missing_weights_stop_a_run_before_its_first_case(tmp_path, monkeypatch):
    def absent(kind, device):
        raise weights.unavailable(kind, "nowhere")

    monkeypatch.setattr(metrics, "FEWEST_FOR_FID", 4)
    monkeypatch.setattr(metrics, "inception", absent)
    with pytest.raises(OSError, match="the art weights"):
        run("shuffle", output=tmp_path, fid="art", **SMALL)
    monkeypatch.setattr(metrics, "transformer", absent)
    with pytest.raises(OSError, match="the dinov2 weights"):
        run("morph", output=tmp_path, methods="latent-adain", size=32)
    with pytest.raises(FileNotFoundError, match="no such folder of weights"):
        run("shuffle", output=tmp_path, weights=tmp_path / "absent", **SMALL)
    assert not list(tmp_path.iterdir())


def test_a_folder_of_weights_serves_one_run_alone(tmp_path, monkeypatch):
    monkeypatch.delenv(weights.VARIABLE, raising=False)
    (tmp_path / "alexnet.pth").touch()
    found = []

    def look(content, style):
        found.append(weights.local("alexnet"))
        return content

    run("shuffle", output=tmp_path, weights=tmp_path, **SMALL | {"methods": look, "subset": "1"})
    assert found == [tmp_path / "alexnet.pth"]
    assert weights.local("alexnet") is None


def test_a_styles_marks_are_found_once(tmp_path, monkeypatch):
    seen, marks = [], metrics.marks
    monkeypatch.setattr(metrics, "marks", lambda image: seen.append(1) or marks(image))
    run("shuffle", output=tmp_path, **SMALL)
    assert len(seen) == 8 + 2  # The results, and the styles.


def test_colour_profiles_are_ignored(tmp_path):
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = profile[blue], profile[red]  # It now swaps red and blue.
    Image.new("RGB", (32, 32), "red").save(path := tmp_path / "red.png", icc_profile=bytes(profile))
    assert stylelab.load_image(path)[:, 0, 0].argmax() == 2
    assert datasets.square(path, 32)[:, 0, 0].tolist() == [1, 0, 0]


def test_deform_rows_take_the_steps_asked_or_converge(tmp_path, monkeypatch):
    how = SMALL | {"methods": "deform", "subset": "1", "steps": 2, "output": tmp_path}
    fixed = run("shuffle", **how)
    pair = (datasets.square(stylelab.sample(n), 32) for n in ("astronaut", "arlesiennes"))
    command = stylelab.shuffle(*pair, method="deform", steps=2, device="cpu", progress=False)
    saved = stylelab.load_image(fixed.picture(fixed.rows["case"].item()))
    assert torch.allclose(saved, command.image, atol=1 / 255)
    monkeypatch.setattr(deform, "converged", lambda losses: True)
    monkeypatch.setattr(deform, "PATIENCE", 5)
    converged = run("shuffle", converge=True, **how)
    assert fixed.rows["steps_taken"].item() == 2 and converged.rows["steps_taken"].item() == 5
    with pytest.raises(ValueError, match="not for morph"):
        run("morph", converge=True)


@pytest.mark.parametrize("net", ["alex", "vgg"])
def test_the_lpips_loss_is_on_the_runs_own_trunk(net, monkeypatch, picture):
    used = set()
    monkeypatch.setattr(losses, "lpips", lambda a, b, net: used.add(net) or (a - b).mean()[None])
    settings = {"lpips": net, "steps": 2, "converge": False, "seed": 0}
    pair = picture("cat", 32)[None], picture("mosaic", 32)[None]
    rows.SHUFFLE_ROWS["deform+lpips"](context.Context(settings, torch.device("cpu")), *pair)
    assert used == {net}


def test_the_style_loss_is_the_authors_sum_of_two_euclidean_norms(picture):
    image, style = picture("coffee", 32), picture("mosaic", 32)
    gaps = zip(losses.texture_statistics(image), losses.texture_statistics(style), strict=True)
    expected = sum((a - b).square().sum().sqrt() for a, b in gaps) / 1000
    loss = losses.objective("mi+style", image, style)
    term = loss(image, torch.tensor(1.0)) - loss(image, torch.tensor(0.0))
    assert float(term) == pytest.approx(float(expected), rel=0.01)


def test_downloads_are_checked_and_archives_stay_in_their_folder(serve, tmp_path):
    (served := tmp_path / "served").mkdir()
    with zipfile.ZipFile(served / "davis.zip", "w") as archive:
        archive.writestr("DAVIS/JPEGImages/480p/bear/00000.jpg", "frame")
        archive.writestr("../../JPEGImages/bear/00001.jpg", "frame")
        archive.writestr("DAVIS/JPEGImages/480p/../../../../escape.jpg", "no")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=served)
    url, root = f"{serve(handler)}/davis.zip", tmp_path / "a/b/data"

    def download(checksum):
        sources = {"files": {"davis.zip": [url, checksum]}, "clips": ["bear"]}
        datasets.download("morph", sources, root)

    with pytest.raises(OSError, match="checksum"):
        download("0" * 64)
    assert not (root / "davis.zip").exists()
    download(hashlib.sha256((served / "davis.zip").read_bytes()).hexdigest())
    assert sorted(tmp_path.rglob("*.jpg")) == [root / f"clips/bear/0000{i}.jpg" for i in (0, 1)]
