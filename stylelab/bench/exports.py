"""A run's table for other programs: CSV to compute with, and TeX for a paper."""

import pandas as pd

from stylelab.bench import published
from stylelab.bench.escaping import in_csv, in_tex
from stylelab.bench.protocol import WHOLE, comparable_columns, fullest, note_on
from stylelab.bench.results import Results
from stylelab.bench.rows import CONTROLS
from stylelab.bench.scores import COLUMNS, artfid, measures_in, scores, title_of

RULE = r"\hline"
DAGGER = r"$^\dagger$"


def published_scores() -> pd.DataFrame:
    """PixelShuffler's Table 1, in the columns of `scores`."""
    table = pd.DataFrame(published.ROWS["shuffle"], columns=["method", "lpips", "fid"])
    return table.assign(artfid=artfid(table["fid"], table["lpips"]))


def beside_published(results: Results) -> pd.DataFrame:
    """The measured rows, then the published ones in the columns that can be compared."""
    ours = scores(results).reset_index()
    ours.insert(1, "origin", "measured")
    ours["note"] = [note_on(results, method) for method in ours["method"]]
    columns = comparable_columns(results)
    if not columns:
        return ours
    if columns == ["lpips", "fid"]:
        columns.append("artfid")
    theirs = published_scores()[["method", *columns]]
    theirs = theirs.assign(origin="published", cases=WHOLE["shuffle"], note="")
    return pd.concat([ours, theirs], ignore_index=True)


def as_csv(results: Results) -> str:
    table = beside_published(results)
    table["method"] = table["method"].map(in_csv)
    return table.to_csv(index=False, lineterminator="\n")


def contenders(results: Results, table: pd.DataFrame) -> pd.Series:
    """Which rows can be the best. A control wins its own column by doing nothing."""
    ranked = [m for m in fullest(results) if not (m in CONTROLS and results.is_built_in(m))]
    return table["method"].isin(ranked) | (table["origin"] == "published")


def tex_cells(values: pd.Series, column: str, contends: pd.Series) -> pd.Series:
    """Values that are printed alike are equally the best."""
    how = COLUMNS[column]
    best = values[contends].max() if how.higher_is_better else values[contends].min()
    texts = values.map(lambda value: f"{value:.{how.decimals}f}")
    is_best = contends & (texts == f"{best:.{how.decimals}f}")
    texts = texts.mask(is_best, r"\textbf{" + texts + "}")
    return texts.mask(values.isna(), "--")


def tex_heading(column: str, results: Results) -> str:
    arrow = r"$\uparrow$" if COLUMNS[column].higher_is_better else r"$\downarrow$"
    return f"{title_of(column, results)} {arrow}"


def tex_name(row: pd.Series) -> str:
    name = in_tex(row["method"])
    if row["origin"] == "published":
        return f"{name} (published)"
    return name + DAGGER if row["note"] else name


def tex_line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def as_tex(results: Results) -> str:
    """A `tabular` that needs no package, and then its notes."""
    table = beside_published(results)
    contends = contenders(results, table)
    cells = pd.DataFrame({"Method": table.apply(tex_name, axis=1), "Cases": table["cases"]})
    for column in measures_in(table):
        cells[tex_heading(column, results)] = tex_cells(table[column], column, contends)
    alignment = "l" + "r" * (len(cells.columns) - 1)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", RULE, tex_line(list(cells.columns)), RULE]
    for _, block in cells.astype(str).groupby(table["origin"], sort=False):
        lines += [*map(tex_line, block.to_numpy().tolist()), RULE]
    lines.append(r"\end{tabular}")
    for _, row in table[table["note"] != ""].iterrows():
        lines.append(rf"\par{DAGGER}{in_tex(row['method'])} {row['note']}.")
    return "\n".join(lines) + "\n"
