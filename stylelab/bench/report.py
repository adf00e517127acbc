"""A run in Markdown: narrow tables, the published rows, and a verdict on each claim."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from stylelab.bench import exports, published
from stylelab.bench.claims import verdict
from stylelab.bench.escaping import in_markdown
from stylelab.bench.intervals import ENOUGH
from stylelab.bench.protocol import MARK, comparability, note_on
from stylelab.bench.results import Results
from stylelab.bench.scores import COLUMNS, measures_in, scores, title_of
from stylelab.media.files import writing

WIDEST = 118  # Characters in a line of a table: three measures with intervals, and a time.
LEGEND = (
    "↓ marks a measure where lower is better, and ↑ one where higher is. Brackets are 95% "
    f"intervals. Intervals and verdicts are given only from {ENOUGH}."
)


def heading(column: str, results: Results) -> str:
    arrow = "↑" if COLUMNS[column].higher_is_better else "↓"
    return f"{title_of(column, results)} {arrow}"


def headings(results: Results) -> dict[str, str]:
    """For each measure that the cases have, its name and which way is better."""
    return {column: heading(column, results) for column in measures_in(results.rows)}


def cell(row: pd.Series, column: str) -> str:
    values = row.reindex([column, f"{column}_low", f"{column}_high"])
    texts = [f"{value:.{COLUMNS[column].decimals}f}" for value in values.dropna()]
    return "{} [{}, {}]".format(*texts) if len(texts) > 1 else "".join(texts)


def summary(results: Results, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """One row a method, as text: the mean of each measure, and its interval if there is one."""
    numbers = scores(results)
    lines = []
    for method, row in numbers.iterrows():
        mark = f" {MARK}" if note_on(results, method) else ""
        line = {"Method": in_markdown(method) + mark, "Cases": str(int(row["cases"]))}
        for column in columns or measures_in(numbers):
            line[heading(column, results)] = cell(row, column)
        lines.append(line)
    return pd.DataFrame(lines)


def as_table(frame: pd.DataFrame) -> str:
    return frame.to_markdown(index=False, disable_numparse=True)


def fits(frame: pd.DataFrame) -> bool:
    return len(as_table(frame).splitlines()[0]) <= WIDEST


def notes(results: Results) -> list[str]:
    noted = {method: note_on(results, method) for method in results.methods}
    return [f"{MARK} {method} {note}." for method, note in noted.items() if note]


def tables(results: Results, columns: Sequence[str] | None = None) -> str:
    """These measures, or all of them, in as many narrow tables as it takes, and their notes."""
    whole = summary(results, columns)
    labels = ["Method", "Cases"]
    groups: list[list[str]] = []
    for measure in whole.columns.drop(labels):
        if groups and fits(whole[[*groups[-1], measure]]):
            groups[-1].append(measure)
        else:
            groups.append([*labels, measure])
    return "\n\n".join([*(as_table(whole[group]) for group in groups), *notes(results)])


def verdicts(results: Results) -> pd.DataFrame:
    claims = published.CLAIMS[results.settings["table"]]
    rows = [(claim.text, *verdict(results, claim)) for claim in claims]
    return pd.DataFrame(rows, columns=["Claim", "Verdict", "Evidence"])


def published_table(table: str) -> str:
    theirs = pd.DataFrame(published.ROWS[table], columns=published.COLUMNS[table])
    if table == "shuffle":
        theirs["ArtFID ↓"] = exports.published_scores()["artfid"].round(1)
    return theirs.to_markdown(index=False)


def provenance(results: Results) -> list[str]:
    settings = ", ".join(f"{key}: {in_markdown(value)}" for key, value in results.settings.items())
    hardware = "; ".join(map(in_markdown, sorted(set(results.rows["hardware"]))))
    lines = [f"{settings}.", f"{hardware}."]
    if (pictures := results.folder / "pictures").is_dir():
        lines.append(
            f"The pictures are in {in_markdown(pictures)}, beside table.csv and table.tex."
        )
    return lines


def markdown(results: Results) -> str:
    parts = [
        "### Our rows",
        *provenance(results),
        LEGEND,
        tables(results),
        "### The paper's claims",
        as_table(verdicts(results)),
        "### Published rows",
        comparability(results),
        published_table(results.settings["table"]),
    ]
    return "\n\n".join(parts) + "\n"


def write(results: Results) -> Path:
    """Write report.md, table.csv and table.tex in the run's folder, and give the first's path."""
    writers = {"report.md": markdown, "table.csv": exports.as_csv, "table.tex": exports.as_tex}
    for name, writer in writers.items():
        with writing(results.folder / name, force=True) as draft:
            draft.write_text(writer(results), encoding="utf-8")
    return results.folder / "report.md"
