import subprocess
import sys

import pytest

import stylelab
from stylelab.cli import main
from stylelab.media.clips import open_clip

CAT, NIGHT, BUNNY = (str(stylelab.sample(name)) for name in ("cat", "starry_night", "bunny"))


def test_help_does_not_import_torch():
    code = "import sys, stylelab.cli as c; c.main(['morph', '--help']); "
    code += "assert 'torch' not in sys.modules"
    assert "--pacing" in subprocess.check_output([sys.executable, "-c", code], text=True)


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
