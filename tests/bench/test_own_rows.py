import shutil
from functools import partial
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file

import stylelab
from stylelab.bench import metrics, runner
from stylelab.bench.exports import as_file_name
from stylelab.bench.runner import Results, run
from stylelab.cli import main
from stylelab.media.pixels import to_pil
from stylelab.media.samples import DATA
from stylelab.models.backbone import Backbone
from stylelab.models.loading import read_backbone

pytestmark = pytest.mark.usefixtures("quick_metrics")

SMALL = {"subset": "2", "size": 32, "device": "cpu", "progress": False}
METRICS = ["lpips", "gram", "marks"]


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
    assert all(results.picture(case).exists() for case in results.of("vandal")["case"])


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
    assert table[METRICS].iloc[0].tolist() == pytest.approx(ours.rows[METRICS].mean().tolist())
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


def test_our_rows_are_reused_until_the_source_changes(tmp_path, monkeypatch):
    how = SMALL | {"methods": "sort", "output": tmp_path}
    first = run("shuffle", **how)
    assert stored(run("shuffle", **how)) == 2
    with monkeypatch.context() as patch:
        patch.setattr(runner, "SOURCE", "edited")
        assert stored(run("shuffle", **how | {"subset": "1"})) == 3
    assert len(Results.open(first.folder).rows) == 1  # Never a mean over both versions.
    assert stored(run("shuffle", **how)) == 4  # Only the case whose picture the edit replaced.
    assert len(Results.open(first.folder).rows) == 2


def test_a_change_to_any_weight_reruns_the_rows_on_that_backbone(tmp_path, monkeypatch):
    model = shutil.copytree(DATA / "pocket", tmp_path / "model")
    how = SMALL | {"subset": "1", "steps": 2, "model": model, "output": tmp_path / "runs"}
    first = run("shuffle", methods="sort,paint,styleid", **how)

    [file] = model.glob("unet/*.safetensors")
    weights = load_file(file)
    save_file(weights | {"conv_in.bias": weights["conv_in.bias"] + 0.1}, tmp_path / "changed")
    (tmp_path / "changed").replace(file)
    read_backbone.cache_clear()  # As in a new process.
    calls, fingerprint = [], Backbone.fingerprint
    monkeypatch.setattr(Backbone, "fingerprint", lambda self: calls.append(1) or fingerprint(self))
    second = run("shuffle", methods="sort,paint,styleid", **how)
    kept = second.rows["case"].isin(first.rows["case"])
    assert second.rows["method"][kept].tolist() == ["sort"] and stored(second) == 5
    assert len(calls) == 1


@pytest.fixture
def blend():
    """A function with a setting in its own attribute, and another in a namespace's tensor."""

    def blend(content, style):
        blend.calls += 1
        if blend.calls == blend.stop_at:
            raise KeyboardInterrupt
        return content.lerp(style, blend.share * blend.namespace.scale)

    blend.share, blend.namespace = 0.5, SimpleNamespace(scale=torch.ones(1))
    blend.calls, blend.stop_at = 0, None
    return blend


def test_an_unchanged_function_runs_one_stored_case_again_and_then_only_new_ones(blend, tmp_path):
    first = run("shuffle", methods=blend, output=tmp_path, **SMALL)
    assert blend.calls == 2
    extended = run("shuffle", methods=blend, output=tmp_path, **SMALL | {"subset": "3"})
    assert blend.calls == 4 and stored(extended) == 3
    assert set(first.rows["case"]) < set(extended.rows["case"])


@pytest.mark.parametrize(
    "edit",
    [lambda blend: setattr(blend, "share", 0.9), lambda blend: blend.namespace.scale.mul_(1.8)],
    ids=["attribute", "tensor in a namespace"],
)
def test_a_changed_function_reruns_all_its_cases_and_no_other_row(edit, blend, tmp_path):
    first = run("shuffle", methods=[blend, "sort"], output=tmp_path, **SMALL)
    edit(blend)
    second = run("shuffle", methods=[blend, "sort"], output=tmp_path, **SMALL)
    assert stored(second) == 6 and len(Results.open(first.folder).rows) == 4
    assert (second.by_case("blend", "lpips") > first.by_case("blend", "lpips")).all()


def test_a_changed_function_gets_a_new_fid(blend, tmp_path, monkeypatch):
    monkeypatch.setattr(metrics, "FEWEST_FOR_FID", 2)
    before = run("shuffle", methods=blend, output=tmp_path, **SMALL).fid("blend")
    blend.share = 1
    assert run("shuffle", methods=blend, output=tmp_path, **SMALL).fid("blend") < 1 < before


@pytest.mark.parametrize("finished", [0, 1])
def test_an_interrupted_rerun_leaves_no_stale_row_in_sight(finished, blend, tmp_path):
    how = SMALL | {"methods": [blend, "sort"], "output": tmp_path}
    first = run("shuffle", **how)
    blend.share, blend.calls, blend.stop_at = 0.9, 0, 2 + finished  # The first call is the check.
    with pytest.raises(KeyboardInterrupt):
        run("shuffle", **how)
    left = Results.open(first.folder)
    assert len(left.of("blend")) == finished and len(left.of("sort")) == 2
    assert not [*first.folder.glob("table.*"), *first.folder.glob("report.md")]
    resumed = run("shuffle", **how)
    assert stored(resumed) == 6
    assert (resumed.by_case("blend", "lpips") > first.by_case("blend", "lpips")).all()


def test_a_change_that_shows_only_between_a_strips_frames_reruns_a_clip(tmp_path):
    def dimmed(frames, styles):
        frames[4] *= dimmed.brightness  # The strip of six frames leaves this one out.
        return frames

    how = SMALL | {"subset": "1", "frames": 6, "output": tmp_path}
    for brightness, count in ((1, 1), (1, 1), (0.5, 2)):
        dimmed.brightness = brightness
        assert stored(run("morph", methods=dimmed, **how)) == count
