import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import stylelab
from stylelab.bench.datasets import DATA
from stylelab.cli import expand, main
from stylelab.media.clips import open_clip

CAT, NIGHT, BUNNY = (str(stylelab.sample(name)) for name in ("cat", "starry_night", "bunny"))


def test_help_does_not_import_torch():
    code = "import sys, stylelab.cli as c; c.main(['morph', '--help']); "
    code += "assert 'torch' not in sys.modules"
    assert "--pacing" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_a_process_prints_nothing_after_its_result(tmp_path):
    """Triton, which torch imports, lists as leaks whatever is left uncollected at the exit."""
    flags = ["-o", "x.png", "--size", "32", "--brush", "fine", "--no-progress"]
    command = [sys.executable, "-m", "stylelab", "paint", CAT, NIGHT, *flags]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("x.png\n", "")


def test_shuffle_and_morph(tmp_path):
    assert main(["shuffle", CAT, NIGHT, "-o", f"{tmp_path}/new/cat.jpg", "--size", "60"]) == 0
    assert stylelab.load_image(tmp_path / "new/cat.jpg").shape == (3, 60, 90)
    flags = ["--at", "0", "0.1", "--frames", "4", "--size", "36", "--model", "pocket", "--no-adain"]
    assert main(["morph", BUNNY, NIGHT, CAT, "-o", f"{tmp_path}/out.mp4", *flags]) == 0
    clip = open_clip(tmp_path / "out.mp4")
    assert (len(clip), clip.shape, clip.times[1]) == (4, (36, 64), 0.04) and clip.sound


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["shuffle", "missing.jpg", NIGHT, "-o", "x.png"], "missing.jpg: no such"),
        (["shuffle", CAT, BUNNY, "-o", "x.png"], "bunny.mp4: not a readable image"),
        (["shuffle", CAT, NIGHT, "-o", "x.pgn"], "must end in .png"),
        (["shuffle", CAT, NIGHT, "-o", f"{CAT}/x.png"], "cannot be written"),
        (["shuffle", CAT, NIGHT, "-o", "x.png", "--colour"], "--colour"),
        (["shuffle", CAT, NIGHT, "-o", "x.png", "--method", "magic"], "one of patch"),
        (["shuffle", CAT, NIGHT, "-o", "x.png", "--strength", "nan"], "from 0 to 1"),
        (["shuffle", CAT, NIGHT, "-o", "x.png", "--size", "16000", "--method", "deform"], "memory"),
        (["shuffle", CAT, NIGHT], "--output"),
        (["shuffle", CAT, NIGHT, "-o", "x.png", "--steps", "5"], "--steps is for --method deform"),
        (["bench", "morph", "--steps", "1000"], "--steps must be at most 500"),
        (["paint", "missing.jpg", NIGHT, "-o", "x.png"], "missing.jpg: no such"),
        (["paint", "*.jpg", NIGHT, "-o", "x.png"], "*.jpg: no such"),
        (["paint", CAT, "styles/*.jpg", "-o", "x.png"], "*.jpg: no such"),
        (["paint", CAT, BUNNY, "-o", "x.png"], "bunny.mp4: not a readable image"),
        (["paint", CAT, NIGHT, "-o", "x.pgn"], "must end in .png"),
        (["paint", CAT, NIGHT, CAT, "-o", "x.png"], "need a folder"),
        (["paint", ".", NIGHT, "-o", "out"], "holds no images"),
        (["paint", CAT, NIGHT, "-o", "x.png", "--brush", "huge"], "one of fine"),
        (["paint", CAT, NIGHT, "-o", "x.png", "--mask", NIGHT], "same aspect ratio"),
        (["morph", BUNNY, NIGHT, "-o", "x.mp4", "--preset", "paper", "--steps", "1"], "at least 2"),
        (["morph", BUNNY, NIGHT, "-o", "x.avi"], "must end in .mp4"),
        (["morph", BUNNY, NIGHT, CAT, "-o", "x.mp4", "--at", "2", "1"], "rising"),
        (["morph", BUNNY, NIGHT, CAT, "-o", "x.mp4", "--at", "0", "90"], "past the clip's end"),
        (["morph", BUNNY, NIGHT, "-o", "x.mp4", "--device", "cuda:99"], "--device cpu"),
        (["bench", "shuffle", "--methods", "sorted"], "no row is called sorted"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) != 0
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line and not list(tmp_path.iterdir())


def test_errors_name_flags_in_the_shell_and_keywords_in_python(tmp_path, capsys):
    (taken := tmp_path / "taken.png").write_text("mine")
    assert main(["shuffle", CAT, NIGHT, "-o", str(taken)]) == 1
    assert "pass --force to" in capsys.readouterr().err
    with pytest.raises(FileExistsError, match="pass force=True to"):
        stylelab.shuffle(CAT, NIGHT, taken)


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="did you mean: strength"):
        stylelab.shuffle(CAT, NIGHT, strenght=1)


def test_bench_prints_its_report_into_a_stream_that_windows_has_redirected(tmp_path):
    code = f"""
import runpy
from stylelab.bench import runner
runner.run = lambda *_, **__: runner.Results.open({str(tmp_path)!r})
runpy.run_module("stylelab", run_name="__main__")
"""
    shutil.copy(next(DATA.glob("results/morph-*/rows-0.jsonl")), tmp_path)
    command = [sys.executable, "-c", code, "bench", "morph"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "↓" in printed.decode("utf-8")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["art/*.jpg"], ["art/a.jpg", "art/a1.jpg", "art/a[1].jpg", "art/b.jpg"]),
        (["art/b.*", "art/a?.jpg"], ["art/b.jpg", "art/a1.jpg"]),
        (["art/a[1].jpg"], ["art/a[1].jpg"]),
        (["art/a[1]*"], ["art/a[1].jpg"]),
        (["art/[ab].jpg"], ["art/[ab].jpg"]),
        (["[old]/*.png"], ["[old]/c.png"]),
        (["art/*.gif", "art"], ["art/*.gif", "art"]),
    ],
)
def test_only_stars_and_question_marks_are_expanded(names, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in map(Path, ["art/b.jpg", "art/a[1].jpg", "art/a1.jpg", "art/a.jpg", "[old]/c.png"]):
        file.parent.mkdir(exist_ok=True)
        file.touch()
    assert list(map(Path, expand(names))) == list(map(Path, expected))


def test_a_pattern_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("USERPROFILE" if os.name == "nt" else "HOME", str(tmp_path))
    (tmp_path / "a.jpg").touch()
    assert list(expand(["~/*.jpg"])) == [str(tmp_path / "a.jpg")]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_a_file_with_a_question_mark_in_its_name_is_not_a_pattern(tmp_path):
    for name in ("why?.jpg", "whys.jpg"):
        (tmp_path / name).touch()
    assert list(expand([f"{tmp_path}/why?.jpg"])) == [f"{tmp_path}/why?.jpg"]


def test_paint_and_morph_take_patterns(picture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in ("cat.png", "coffee.png", "mosaic.jpg", "woodcut.jpg"):
        stylelab.save_image(picture(Path(file).stem, 40), file)
    assert main(["paint", "*.png", "m*.jpg", "-o", "out/", "--brush", "fine"]) == 0
    assert {path.stem for path in Path("out").glob("*__*")} == {"cat__mosaic", "coffee__mosaic"}
    calls = []
    monkeypatch.setattr(stylelab, "morph", lambda *arguments, **_: calls.append(arguments))
    assert main(["morph", "cat.png", "*.jpg", "-o", "*.mp4"]) == 0
    assert calls == [("cat.png", ["mosaic.jpg", "woodcut.jpg"], "*.mp4")]


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports came with Python 3.15")
def test_a_command_loads_any_model_without_scipy_stats(tiny_sd, tmp_path):
    script = (
        "import sys; from stylelab.__main__ import run; from stylelab import load_backbone\n"
        "assert run() == 0 and 'scipy.stats' not in sys.modules\n"
        f"load_backbone({str(tiny_sd)!r})"
    )
    cat, mosaic = stylelab.sample("cat"), stylelab.sample("mosaic")
    job = "morph", cat, mosaic, "-o", tmp_path / "x.gif", "--size=32", "--frames=2"
    subprocess.run([sys.executable, "-c", script, *job], check=True)
