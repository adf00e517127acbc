import hashlib
import http.server
import os
import socket
import subprocess
import sys
import threading
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import stylelab
from stylelab.bench import context, datasets, metrics, report, rows
from stylelab.bench.published import Claim
from stylelab.bench.runner import Results, run

SMALL = {"methods": "sort,content", "subset": "2x2", "size": 32, "device": "cpu", "progress": False}


def numbers(results):
    return results.rows.set_index("case")[["lpips", "gram"]]


def test_a_killed_run_resumes_without_redoing_or_losing_a_row(tmp_path):
    whole = run("shuffle", output=tmp_path, **SMALL)
    [file] = whole.folder.glob("rows-*")
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(lines[:3]) + lines[3][:40])
    resumed = run("shuffle", output=tmp_path, **SMALL)
    assert file.read_text().splitlines(keepends=True)[:3] == lines[:3]
    assert len(file.read_text().splitlines()) == 8 and numbers(resumed).equals(numbers(whole))
    assert {"format", "settings", "versions", "hardware", "seconds", "peak_mb"} <= set(whole.rows)
    assert (whole.rows.query("method == 'content'")["lpips"] < 1e-3).all()
    reseeded = run("shuffle", output=tmp_path, seed=1, **SMALL)
    assert reseeded.settings["seed"] == 1 and len(list(tmp_path.iterdir())) == 2
    assert len(run("shuffle", output=tmp_path, **SMALL | {"subset": "1"}).rows) == 2


def test_two_processes_make_the_same_table(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    launch += ["--main_process_ip", "127.0.0.1", "--main_process_port", port, "-m", "stylelab"]
    flags = ["--methods", "sort,content", "--subset", "2x2", "--size", "32", "--device", "cpu"]
    command = [sys.executable, *launch, "bench", "shuffle", *flags, "-o", tmp_path / "two"]
    subprocess.run(
        command,
        check=True,
        timeout=300,
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]},
    )
    [folder] = (tmp_path / "two").iterdir()
    assert [len(f.read_text().splitlines()) for f in folder.glob("rows-*")] == [4, 4]
    alone = run("shuffle", output=tmp_path / "one", **SMALL)
    pd.testing.assert_frame_equal(numbers(Results.open(folder)), numbers(alone), atol=2e-3)


def test_rows_share_inversions(tmp_path, monkeypatch):
    inverted, invert = [], context.go_up
    monkeypatch.setattr(
        context, "go_up", lambda m, x, *rest: inverted.append(len(x)) or invert(m, x, *rest)
    )
    how = {"methods": "soyo,no-adain,no-asdm,crossfade", "subset": "1", "size": 32, "steps": 2}
    run("morph", output=tmp_path, frames=3, **how)
    assert sorted(inverted) == [1, 1, 1, 3]  # Two styles, the still and the clip.


@pytest.mark.parametrize(("row", "how"), [("soyo", {"preset": "paper", "steps": 3}), ("ours", {})])
def test_a_row_is_what_the_command_makes(row, how, picture):
    frames = torch.stack([picture(name, 48) for name in ("cat", "coffee", "rocket")])
    styles = torch.stack([picture(name, 48) for name in ("mosaic", "woodcut")])
    shared = context.Context({"model": "pocket", "steps": 3, "seed": 0}, torch.device("cpu"))
    command = stylelab.morph(frames, styles, model="pocket", device="cpu", progress=False, **how)
    assert torch.equal(rows.MORPH_ROWS[row](shared, frames, styles), command.frames)


def test_fid_is_given_only_from_enough_results(tmp_path, monkeypatch):
    how = SMALL | {"methods": "style,content", "output": tmp_path}
    assert run("shuffle", **how).fid("style") is None
    monkeypatch.setattr(metrics, "FEWEST_FOR_FID", 4)
    results = run("shuffle", **how)
    assert results.fid("style") < 1 < results.fid("content")
    assert "FID (imagenet)" in report.markdown(results)


def made_up(tmp_path, gap, contents=20, **changes):
    settings = {
        "table": "shuffle",
        "size": 512,
        "steps": 1000,
        "lpips": "alex",
        "papers_data": True,
    }
    rng = np.random.default_rng(0)
    made = [
        {"method": m, "content": c, "style": s, "case": (m, c, s), "lpips": x + rng.normal(0, 0.01)}
        for m, x in (("deform", 0.5), ("sort", 0.5 + gap))
        for c in range(contents)
        for s in range(40)
    ]
    return Results(tmp_path, pd.DataFrame([row | {"settings": settings | changes} for row in made]))


@pytest.mark.parametrize(
    ("gap", "changes", "expected"),
    [
        (0.1, {}, "reproduced"),
        (-0.1, {}, "not reproduced"),
        (0.1, {"size": 128}, "consistent"),
        (0.1, {"contents": 5}, "consistent"),
        (-0.1, {"lpips": "vgg"}, "not consistent"),
        (0, {"size": 128}, "not testable"),
    ],
)
def test_verdicts_follow_the_rows(gap, changes, expected, tmp_path):
    claim = Claim("", "lpips", "deform", ("sort",))
    assert report.verdict(made_up(tmp_path, gap, **changes), claim)[0] == expected


def test_intervals_count_contents_not_cases():
    per_content = np.random.default_rng(0).normal(size=30)
    values = pd.DataFrame(per_content[:, None].repeat(40, 1)).stack()
    low, high = report.interval(values)
    assert high - low == pytest.approx(2 * 1.96 * per_content.std() / 30**0.5, rel=0.1)


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parents[2].glob("data/results/*/")), ids=lambda p: p.name
)
def test_recorded_results_open_whole_and_are_what_the_docs_show(folder):
    results = Results.open(folder)
    assert len(results.rows) == sum(len(f.read_text().splitlines()) for f in folder.glob("rows-*"))
    page = (folder.parents[2] / "docs/benchmarks.md").read_text(encoding="utf-8")
    assert all(cell in page for cell in report.summary(results).astype(str).to_numpy().flat)


@pytest.mark.parametrize("table", ["shuffle", "morph"])
def test_rows_of_version_0_1_open_whole(table):
    results = Results.open(Path(__file__).with_name("released") / table)
    assert results.settings["stylelab"] == "0.1.0" and len(results.rows) == 2
    means = report.summary(results)["LPIPS (alex)"].str[:5].astype(float)
    assert sorted(means) == pytest.approx(sorted(results.rows["lpips"]), abs=1e-3)
    assert "The paper's claims" in report.markdown(results)


def test_rows_stored_without_a_measure_leave_its_cell_blank():
    results = Results.open(Path(__file__).with_name("released") / "morph")
    results.rows["warp"] = [float("nan"), 2.0]
    assert sorted(report.summary(results)["Warp error"]) == ["", "2.000 [2.000, 2.000]"]


def test_downloads_are_checked_and_archives_stay_in_their_folder(tmp_path):
    (served := tmp_path / "served").mkdir()
    with zipfile.ZipFile(served / "davis.zip", "w") as archive:
        archive.writestr("DAVIS/JPEGImages/480p/bear/00000.jpg", "frame")
        archive.writestr("../../JPEGImages/bear/00001.jpg", "frame")
        archive.writestr("DAVIS/JPEGImages/480p/../../../../escape.jpg", "no")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, root = f"http://127.0.0.1:{server.server_port}/davis.zip", tmp_path / "a/b/data"

        def download(checksum):
            datasets.download(
                "morph", {"files": {"davis.zip": [url, checksum]}, "clips": ["bear"]}, root
            )

        with pytest.raises(OSError, match="checksum"):
            download("0" * 64)
        assert not (root / "davis.zip").exists()
        download(hashlib.sha256((served / "davis.zip").read_bytes()).hexdigest())
        server.shutdown()
    assert sorted(tmp_path.rglob("*.jpg")) == [root / f"clips/bear/0000{i}.jpg" for i in (0, 1)]
