import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from stylelab.bench import exports, report
from stylelab.bench.claims import Claim
from stylelab.bench.protocol import comparability, note_on
from stylelab.bench.results import Results, interval
from stylelab.view import compare

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")


def made_up(tmp_path, gap, contents=20, styles=40, rival="sort", **changes):
    settings = {
        "table": "shuffle",
        "size": 512,
        "steps": 1000,
        "lpips": "alex",
        "fid": "imagenet",
        "papers_data": True,
    }
    rng = np.random.default_rng(0)
    made = [
        {"method": m, "content": c, "style": s, "case": (m, c, s), "lpips": x + rng.normal(0, 0.01)}
        for m, x in (("deform", 0.5), (rival, 0.5 + gap))
        for c in range(contents)
        for s in range(styles)
    ]
    shared = {"settings": settings | changes, "code": "0", "hardware": "cpu"}
    return Results(tmp_path, pd.DataFrame([row | shared for row in made]))


@pytest.mark.parametrize(
    ("gap", "changes", "expected"),
    [
        (0.1, {}, "reproduced"),
        (-0.1, {}, "not reproduced"),
        (0.1, {"size": 128}, "consistent"),
        (0.1, {"contents": 5}, "consistent"),
        (0.1, {"steps": 2}, "consistent"),
        (0.1, {"contents": 4, "styles": 4}, "consistent"),
        (0.1, {"contents": 2, "styles": 2}, "not testable"),
        (0.1, {"contents": 3}, "not testable"),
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
    low, high = interval(values)
    assert high - low == pytest.approx(2 * 1.96 * per_content.std() / 30**0.5, rel=0.1)


@pytest.mark.parametrize("folder", sorted(ROOT.glob("data/results/*/")), ids=lambda p: p.name)
def test_recorded_results_open_whole_and_are_what_their_reports_show(folder):
    results = Results.recorded(folder.name)
    assert len(results.rows) == sum(len(f.read_text().splitlines()) for f in folder.glob("rows-*"))
    assert (folder / "report.md").read_text(encoding="utf-8") == report.markdown(results)
    assert f"{folder.name}/report.md" in PAGE
    assert max(map(len, re.findall(r"^\|.*", report.tables(results), re.M))) <= report.WIDEST


def cells_of(line):
    return [cell.strip() for cell in line.strip("|").split("|")]


def test_the_headline_tables_are_the_recorded_figures():
    """A table of methods belongs to the recorded report that its section links to first."""
    sections = [part for part in PAGE.split("\n### ") if "\n| Method |" in part]
    assert len(sections) >= 3
    for section in sections:
        results = Results.recorded(re.search(r"results/([^/]+)/report.md", section)[1])
        recorded = report.summary(results).set_index("Method", drop=False)
        headings, _, *lines = map(cells_of, re.findall(r"^\|.*", section, re.M))
        for line in lines:
            shown = recorded.loc[line[0], headings]
            assert line == [cell.partition(" [")[0] for cell in shown]


def test_a_choice_of_rows_keeps_their_figures_and_their_fid():
    whole = Results.recorded("shuffle-512px-6fd0ff8c")
    chosen = report.summary(whole.only("patch")).to_dict("records")
    assert chosen == report.summary(whole).query("Method == 'patch'").to_dict("records")


def test_a_copy_without_recorded_results_says_so(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="there are morph"):
        Results.recorded("best")
    monkeypatch.setattr("stylelab.bench.results.RECORDED", tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="data/results of a clone"):
        Results.recorded("best")


@pytest.mark.parametrize("table", ["shuffle", "morph"])
def test_rows_of_version_0_1_open_whole(table):
    results = Results.open(Path(__file__).with_name("released") / table)
    assert results.settings["stylelab"] == "0.1.0" and len(results.rows) == 2
    means = report.summary(results)["LPIPS (alex) ↓"].str[:5].astype(float)
    assert sorted(means) == pytest.approx(sorted(results.rows["lpips"]), abs=1e-3)
    assert "The paper's claims" in report.markdown(results)
    assert len(pd.read_csv(io.StringIO(exports.as_csv(results)))) == 2


def test_rows_stored_without_a_measure_leave_its_cell_blank():
    results = Results.open(Path(__file__).with_name("released") / "morph")
    results.rows["warp"] = [float("nan"), 2.0]
    assert sorted(report.summary(results)["Warp error ↓"]) == ["", "2.0"]


def test_few_cases_get_no_interval_and_missing_rows_are_named(tmp_path):
    few, enough = made_up(tmp_path, 0.1, 2, 2), made_up(tmp_path, 0.1, 4, 4)
    assert "[" not in report.tables(few) and "[" in report.tables(enough)
    assert "lpips_low" not in exports.as_csv(few)
    assert report.verdicts(few)["Evidence"].iloc[-1].startswith("not run: AesPA-Net, CAST")


@pytest.mark.parametrize("changes", [{"steps": 2}, {"converge": True}, {"contents": 19}])
def test_published_rows_stand_only_beside_a_comparable_run(changes, tmp_path):
    assert "LPIPS can be compared" in comparability(made_up(tmp_path, 0.1))
    results = made_up(tmp_path, 0.1, **changes)
    assert "LPIPS cannot be compared" in comparability(results)
    assert "published" not in exports.as_csv(results) + exports.as_tex(results)


def test_the_csv_is_numeric_and_has_only_the_comparable_published_columns(tmp_path):
    table = pd.read_csv(io.StringIO(exports.as_csv(made_up(tmp_path, 0.1)))).set_index("method")
    assert table.loc["sort", "lpips"] == pytest.approx(0.6, abs=0.01)
    assert table.loc["sort", "lpips_low"] < table.loc["sort", "lpips_high"]
    assert table.loc["StyleID", "lpips"] == 0.5055 and "fid" not in table


def test_tex_makes_the_best_bold_and_leaves_controls_out_of_it(tmp_path):
    def bold(results):
        return re.findall(r"^(.*?) &.*textbf", exports.as_tex(results), re.M)

    assert bold(made_up(tmp_path, 0.1, size=64)) == ["deform"]
    assert bold(made_up(tmp_path, -0.1)) == ["sort"]
    assert bold(made_up(tmp_path, -0.5, size=64, rival="content")) == ["deform"]
    assert bold(made_up(tmp_path, 0.1)) == ["PixelShuffler, MI + LPIPS (published)"]
    films = Results.open(Path(__file__).with_name("released") / "morph")
    assert r"\textbf{0.933}" in exports.as_tex(films)  # The higher frame similarity.


def test_tex_needs_no_package_and_makes_values_that_print_alike_equally_bold(tmp_path):
    results = made_up(tmp_path, 0, 2, 2)
    results.rows["lpips"] = results.rows["method"].map({"deform": 0.5001, "sort": 0.5003})
    results.rows["seconds"] = results.rows["method"].map({"sort": 2.0})
    assert exports.as_tex(results).splitlines() == [
        r"\begin{tabular}{lrrr}",
        r"\hline",
        r"Method & Cases & LPIPS (alex) $\downarrow$ & Seconds $\downarrow$ \\",
        r"\hline",
        r"deform & 4 & \textbf{0.500} & -- \\",
        r"sort & 4 & \textbf{0.500} & \textbf{2.00} \\",
        r"\hline",
        r"\end{tabular}",
    ]


def test_a_row_that_departs_is_marked_and_reproduces_nothing(tmp_path):
    claim = Claim("", "lpips", "deform", ("deform+style",))
    results = made_up(tmp_path, 0.1, rival="deform+style")
    assert "deform+style †" in report.tables(results) and "VGG19" in exports.as_tex(results)
    assert report.verdict(results, claim)[0] == "consistent"
    for net, noted in (("alex", False), ("vgg", True)):
        results = made_up(tmp_path, 0, rival="deform+lpips", lpips=net)
        assert bool(note_on(results, "deform+lpips")) == noted
    converged = made_up(tmp_path, 0, rival="deform+lpips", converge=True)
    assert "full weight" in note_on(converged, "deform+lpips") and not note_on(converged, "deform")
    released = Results.open(Path(__file__).with_name("released") / "shuffle")
    assert "LPIPS-VGG" in note_on(released, "deform+lpips")


def test_a_methods_name_stays_text(tmp_path):
    name = r"=a|b *c* __d__ <i>[e](f) `g` $\nonsense$ &lt; 5% #~^{}"
    results = made_up(tmp_path, 0.1, 2, 2, rival=name)
    tokens = MarkdownIt().enable("table").parse(report.tables(results))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert [("text", name)] in [[(part.type, part.content) for part in cell] for cell in cells]
    assert pd.read_csv(io.StringIO(exports.as_csv(results)))["method"][1] == "'" + name
    line = next(line for line in exports.as_tex(results).splitlines() if line.startswith("="))
    assert len(re.findall(r"(?<!\\)[&%$#_^~<>|]", line)) == 2  # Between its three cells.
    assert r"\nonsense" not in line
    figure = compare(results.scores(), "lpips", "lpips", report.headings(results))
    figure.savefig(io.BytesIO())
    assert name in [text.get_text() for text in figure.legends[0].get_texts()]
