import subprocess
import sys
from functools import partial

import pandas as pd
import pytest
import torch

import stylelab
from stylelab import options
from stylelab.bench import rows
from stylelab.bench.context import Context
from stylelab.bench.escaping import as_file_name
from stylelab.bench.fingerprints import fingerprint
from stylelab.bench.runner import Results, run
from stylelab.cli import main
from stylelab.media.pixels import to_pil
from stylelab.view import charts

pytestmark = pytest.mark.usefixtures("quick_judges")

SMALL = {"subset": "2", "size": 32, "device": "cpu", "progress": False}
MEASURES = ["lpips", "gram", "marks"]


def defined(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["mine"]


def stored(results):
    return len((results.folder / "rows-0.jsonl").read_text().splitlines())


def test_a_function_is_a_row_in_every_output(tmp_path):
    def vandal(content, style):
        assert torch.is_grad_enabled() and content.shape == style.shape == (3, 32, 32)
        style.zero_()
        return to_pil(content)

    results = run("shuffle", methods=[vandal, "style"], output=tmp_path, **SMALL)
    assert (results.of("vandal")["lpips"] < 1e-3).all()
    assert (results.of("style")["gram"] < 0.02).all()
    for name in ("report.md", "table.csv", "table.tex"):
        assert "vandal" in (results.folder / name).read_text(encoding="utf-8")
    assert "pictures" in (results.folder / "report.md").read_text(encoding="utf-8")
    assert (results.folder / "pictures/vandal/astronaut__arlesiennes.png").exists()
    figure = charts.extremes(results.of("vandal"), "gram", results.picture)
    assert [axes.get_title().partition(":")[0] for axes in figure.axes] == ["best", "worst"]


def test_a_function_of_frames_and_styles_is_measured_like_a_folder_of_its_clips(tmp_path):
    made = []

    def fade(frames, styles):
        alphas = torch.linspace(0, 1, len(frames)).view(-1, 1, 1, 1)
        made.append((frames + styles[0].lerp(styles[1], alphas)) / 2)
        return made[-1]

    how = SMALL | {"subset": "1", "frames": 3, "output": tmp_path}
    own = run("morph", methods=[fade], **how)
    assert [len(clip) for clip in made] == [3, 17] and own.rows["balance"].item() < 0.25
    clip = tmp_path / "made" / own.picture(own.rows["case"].item()).stem
    for number, frame in enumerate(made[0]):
        stylelab.save_image(frame, clip / f"{number}.png")
    theirs = run("morph", results={"theirs": clip.parent}, **how)
    for column in ("lpips", "ppl", "warp"):
        assert theirs.rows[column].item() == pytest.approx(own.rows[column].item(), rel=1e-3)
    assert "balance" not in theirs.rows and Results.open(own.folder).methods == ["fade", "theirs"]
    stylelab.save_image(made[0][0], clip / "3.png")
    with pytest.raises(ValueError, match=r"has 4 frame\(s\), and this run scores 3"):
        run("morph", results={"theirs": clip.parent}, **how)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ([lambda c, s: None], "<lambda> returned no usable image"),
        ([lambda c, s: c * 255], "rescale or clamp"),
        ([lambda c, s: c * torch.nan], "finite"),
        ([lambda c, s: c[:, :16]], r"must be 1 of shape \(3, 32, 32\)"),
        ([lambda c, s: c, lambda c, s: s], "two rows are called <lambda>"),
        ([partial(torch.lerp, weight=0.5)], "wrap it in a def"),
        ([], "at least one row"),
    ],
)
def test_a_bad_function_is_refused_plainly(methods, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        run("shuffle", methods=methods, output=tmp_path, **SMALL)


def test_another_tools_pictures_score_as_ours_do(tmp_path, capsys):
    ours = run("shuffle", methods="sort", output=tmp_path, **SMALL)
    folder = ours.folder / "pictures/sort"
    (folder / "astronaut__arlesiennes.png").rename(folder / "astronaut_stylized_arlesiennes.png")
    flags = ["--subset", "2", "--size", "32", "--device", "cpu", "-o", str(tmp_path)]
    assert main(["bench", "shuffle", "--results", f"../a|b={folder}", *flags]) == 0
    assert r"../a\|b" in capsys.readouterr().out
    table = pd.read_csv(ours.folder / "table.csv")
    assert table["method"].tolist() == ["../a|b"] and "seconds" not in table
    assert table[MEASURES].iloc[0].tolist() == pytest.approx(ours.rows[MEASURES].mean().tolist())
    assert len(list(ours.folder.glob("pictures/*/*.png"))) == 4

    stylelab.save_image(torch.rand(3, 40, 50), folder / "cameraman__bordighera.png", force=True)
    again = run("shuffle", results=f"../a|b={folder}", output=tmp_path, **SMALL)
    assert stored(again) == 5 and len(Results.open(again.folder).rows) == 4


def test_missing_results_are_all_listed_before_any_work(tmp_path):
    how = SMALL | {"subset": "3", "methods": "sort", "output": tmp_path / "runs"}
    stylelab.save_image(torch.rand(3, 8, 8), tmp_path / "astronaut__arlesiennes.jpg")
    with pytest.raises(FileNotFoundError, match="2 of 3.*cameraman__bordighera, cat__cafe_terrace"):
        run("shuffle", results=[f"mine={tmp_path}"], **how)
    for results, message in (("mine", "NAME=FOLDER"), (f"Sort={tmp_path}", "two rows")):
        with pytest.raises(ValueError, match=message):
            run("shuffle", results=results, **how)
    assert not (tmp_path / "runs").exists()


def test_any_name_makes_one_file_name_of_its_own():
    names = ["..", ".", "a/b", "a%2Fb", "a\\b", "a\nb", "é" * 300, "é" * 301, "t_A=0"]
    files = [as_file_name(name) for name in names]
    assert len(set(files)) == len(names) and files[-1] == "t_A=0"
    assert not any(set(f) & set("/\\\n") or f[0] == "." or len(f.encode()) > 250 for f in files)


def test_a_row_is_reused_until_its_code_or_recipe_changes(tmp_path, monkeypatch):
    def table(share, subset="2"):
        mine = defined(f"def mine(content, style): return content.lerp(style, {share})")
        return run(
            "shuffle", methods=[mine, "patch"], output=tmp_path, **SMALL | {"subset": subset}
        )

    first = table(0.1)
    assert stored(table(0.1)) == 4
    edited = table(0.9, subset="1")
    assert stored(edited) == 5
    assert edited.of("mine")["lpips"].item() > first.of("mine")["lpips"].iloc[0]
    assert len(Results.open(first.folder).of("mine")) == 1  # Never a mean over both versions.
    assert stored(table(0.1)) == 6  # The edit replaced one picture, so that case is made again.
    monkeypatch.setattr(options, "PATCH_STRENGTH", 0.9)
    assert stored(table(0.1)) == 8 and len(Results.open(first.folder).rows) == 4


@pytest.mark.parametrize(
    "source",
    [
        "K = {}\ndef mine(c, s): return c * K",
        "def helper(x): return x * {}\ndef mine(c, s): return [helper(x) for x in c]",
        "def mine(c, s, k={}): return c * k",
        "mine = (lambda k: lambda c, s: c * k)({})",
        "import torch\n@torch.no_grad()\ndef mine(c, s): return c * {}",
        "import torch\nnet = torch.nn.PReLU(init={})\ndef mine(c, s): return net(c)",
        "import numpy\nK = numpy.arange(9999)\nK[5000] = {}\ndef mine(c, s): return K",
        "class Own:\n  def go(self, c, s): return c * {}\nmine = Own().go",
    ],
)
def test_a_fingerprint_follows_what_a_function_refers_to(source):
    one, same, other = (fingerprint(defined(source.format(k))) for k in (1, 1, 2))
    assert one == same != other


def test_our_rows_keep_their_fingerprints_after_work_and_in_another_process(tmp_path):
    """A cache or a counter among a method's globals would make every resumed run start again."""
    how = SMALL | {"subset": "1", "steps": 2, "output": tmp_path}
    run("shuffle", methods="deform+style,patch+style,paint", **how)
    run("morph", methods="ours", frames=3, **how)
    script = (
        "from stylelab.bench import fingerprints as f, rows as r, context as c;"
        "print(f.fingerprint(r.SHUFFLE_ROWS, r.MORPH_ROWS, c.Context))"
    )
    fresh = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120)
    assert fresh.strip() == fingerprint(rows.SHUFFLE_ROWS, rows.MORPH_ROWS, Context)
