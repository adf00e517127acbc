"""A run in Markdown: narrow tables, the published rows, and a verdict on each claim."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from stylelab.bench.claims import claims, verdict
from stylelab.bench.exports import as_csv, as_tex, heading, in_markdown
from stylelab.bench.protocol import comparability, note_on, published
from stylelab.bench.records import OUTPUTS
from stylelab.bench.results import COLUMNS, FEWEST_CASES, FEWEST_OF_EACH, Results, metrics_in
from stylelab.media.files import writing

WIDEST = 118  # Characters in a line of a table: three metrics with intervals, and a time.
LEGEND = (
    "↓ marks a measure where lower is better, and ↑ one where higher is. Brackets are 95% "
    f"intervals. Intervals and verdicts are given only from {FEWEST_CASES} cases, with "
    f"{FEWEST_OF_EACH} different contents and as many styles."
)


def headings(results: Results) -> dict[str, str]:
    """For each metric that the cases have, its name and which way is better."""
    return {column: heading(column, results) for column in metrics_in(results.rows)}


def cell(row: pd.Series, column: str) -> str:
    values = row.reindex([column, f"{column}_low", f"{column}_high"])
    texts = [f"{value:.{COLUMNS[column].decimals}f}" for value in values.dropna()]
    return "{} [{}, {}]".format(*texts) if len(texts) > 1 else "".join(texts)


def summary(results: Results, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """One row a method, as text: the mean of each metric, and its interval if there is one."""
    scores = results.scores()
    names = [in_markdown(m) + (" †" if note_on(results, m) else "") for m in scores.index]
    table = pd.DataFrame({"Method": names, "Cases": scores["cases"].astype(str)})
    for column in columns or metrics_in(scores):
        table[heading(column, results)] = scores.apply(cell, axis="columns", column=column)
    return table.reset_index(drop=True)


def as_table(frame: pd.DataFrame) -> str:
    return frame.to_markdown(index=False, disable_numparse=True)


def tables(results: Results, columns: Sequence[str] | None = None) -> str:
    """These metrics, or all of them, in as many narrow tables as it takes, and their notes."""
    whole = summary(results, columns)
    groups: list[list[str]] = []
    for metric in whole.columns[2:]:
        if groups and as_table(whole[[*groups[-1], metric]]).index("\n") <= WIDEST:
            groups[-1].append(metric)
        else:
            groups.append(["Method", "Cases", metric])
    notes = [f"† {m} {note}." for m in results.methods if (note := note_on(results, m))]
    return "\n\n".join([as_table(whole[group]) for group in groups] + notes)


def verdicts(results: Results) -> pd.DataFrame:
    rows = [(claim.text, *verdict(results, claim)) for claim in claims(results.settings["table"])]
    return pd.DataFrame(rows, columns=["Claim", "Verdict", "Evidence"])


def published_table(table: str) -> str:
    return published(table).round({"ArtFID ↓": 1}).to_markdown(index=False)


def markdown(results: Results) -> str:
    settings = ", ".join(f"{key}: {in_markdown(value)}" for key, value in results.settings.items())
    hardware = "; ".join(map(in_markdown, sorted(set(results.rows["hardware"]))))
    parts = ["### Our rows", f"{settings}.", f"{hardware}."]
    if (pictures := results.folder / "pictures").is_dir():
        where = in_markdown(pictures)
        parts.append(f"The pictures are in {where}, beside table.csv and table.tex.")
    parts += [LEGEND, tables(results)]
    parts += ["### The paper's claims", as_table(verdicts(results))]
    parts += ["### Published rows", comparability(results)]
    parts.append(published_table(results.settings["table"]))
    return "\n\n".join(parts) + "\n"


def write(results: Results) -> Path:
    """Write report.md, table.csv and table.tex in the run's folder, and give the first's path."""
    for name, writer in zip(OUTPUTS, (markdown, as_csv, as_tex), strict=True):
        with writing(results.folder / name, force=True) as draft:
            draft.write_text(writer(results), encoding="utf-8")
    return results.folder / "report.md"
