"""Tables, confidence intervals and verdicts, all computed from a run's rows."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from stylelab.bench import published
from stylelab.bench.metrics import FEWEST_FOR_FID
from stylelab.bench.published import Claim
from stylelab.bench.runner import Results
from stylelab.bench.tables import TABLES
from stylelab.media.files import writing
from stylelab.options import NETWORKS, PROFILES

RESAMPLES = 2000  # Of the bootstrap.
HEADINGS = {
    "lpips": "LPIPS ({lpips})",
    "gram": "Gram distance",
    "marks": "Mark distance",
    "similarity": "Frame similarity ({embedding})",
    "ppl": "PPL",
    "pdv": "PDV",
    "style_loss": "StyleLoss",
    "balance": "Balance",
    "unevenness": "Unevenness",
    "crispness": "Crispness",
    "end_lpips": "LPIPS at the ends",
    "end_gram": "Gram distance at the ends",
    "warp": "Warp error",
}
WHOLE = {"shuffle": 800, "morph": 500}  # Cases in each paper's protocol.


def interval(values: pd.Series) -> tuple[float, float]:
    """95% for the mean of values indexed by (content, style). Cases that share a content or a
    style are not independent, so contents and styles are what is resampled."""
    grid = values.unstack().to_numpy(float)  # NaN where a content did not meet a style.
    rng = np.random.default_rng(0)

    def times_drawn(count: int) -> np.ndarray:
        return rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)

    contents, styles = times_drawn(grid.shape[0]), times_drawn(grid.shape[1])
    totals = ((contents @ np.nan_to_num(grid)) * styles).sum(1)
    counts = ((contents @ ~np.isnan(grid)) * styles).sum(1)
    means = totals[counts > 0] / counts[counts > 0]
    return tuple(np.quantile(means, [0.025, 0.975]))


def by_case(results: Results, column: str, method: str) -> pd.Series:
    rows = results.rows[results.rows["method"] == method]
    return rows.set_index(["content", "style"])[column]


def methods_of(results: Results) -> list[str]:
    """Those that were run, in the table's order."""
    present = set(results.rows["method"])
    return [name for name in TABLES[results.settings["table"]].methods if name in present]


def cell(values: pd.Series) -> str:
    if values.isna().any():  # These rows were stored before the measure was added.
        return ""
    low, high = interval(values)
    return f"{values.mean():.3f} [{low:.3f}, {high:.3f}]"


def summary(results: Results) -> pd.DataFrame:
    """One row a method: mean and 95% interval of each measure."""
    settings, table = results.settings, []
    for method in methods_of(results):
        row: dict[str, object] = {"Method": method, "Cases": len(by_case(results, "case", method))}
        for column in (c for c in HEADINGS if c in results.rows):
            row[HEADINGS[column].format(**settings)] = cell(by_case(results, column, method))
        if any(map(results.fid, methods_of(results))):
            fid, content = results.fid(method), by_case(results, "lpips", method).mean()
            row[f"FID ({settings['fid']})"] = "" if fid is None else f"{fid:.1f}"
            row[f"ArtFID ({settings['fid']})"] = (
                "" if fid is None else f"{(1 + fid) * (1 + content):.1f}"
            )
        table.append(row | {"Seconds": f"{by_case(results, 'seconds', method).median():.2f}"})
    return pd.DataFrame(table)


def departures(results: Results, methods: tuple[str, ...], keys: tuple[str, ...]) -> list[str]:
    """How these rows differ from the paper's protocol, in the settings named."""
    settings = results.settings
    paper = PROFILES[settings["table"], "paper"] | NETWORKS["paper"] | {"papers_data": True}
    found = [
        f"{k} is {settings[k]}" for k in (*keys, "size", "papers_data") if settings[k] != paper[k]
    ]
    if min(len(by_case(results, "case", m)) for m in methods) < WHOLE[settings["table"]]:
        found.append("only a subset was run")
    return found


def verdict(results: Results, claim: Claim) -> tuple[str, str]:
    involved = (claim.method, *claim.others)
    if missing := [m for m in involved if m not in methods_of(results)]:
        return "not testable", "not run: " + ", ".join(missing)
    keys = ["steps", "fid" if claim.column == "fid" else "lpips"]
    if set(involved) & set(TABLES[results.settings["table"]].on_a_backbone):
        keys.append("model")
    exact = not departures(results, involved, tuple(keys))
    if claim.column == "fid":
        ours, theirs = map(results.fid, involved)
        if ours is None or theirs is None:
            return "not testable", f"FID needs {FEWEST_FOR_FID} results"
        low = high = ours - theirs
        evidence = f"{ours:.1f} against {theirs:.1f}"
    else:
        own = by_case(results, claim.column, claim.method)
        gaps = {m: (own - by_case(results, claim.column, m)).dropna() for m in claim.others}
        if min(min(gap.unstack().shape) for gap in gaps.values()) < 2:
            return "not testable", "needs at least two contents and two styles"
        bounds = {m: interval(gap) for m, gap in gaps.items()}
        low, high = np.max(list(bounds.values()), axis=0)
        closest = max(bounds, key=lambda m: bounds[m][1])
        evidence = "{} minus {}: {:+.3f} [{:+.3f}, {:+.3f}]".format(
            claim.method, closest, gaps[closest].mean(), *bounds[closest]
        )
    if low <= 0 <= high and not exact:
        return "not testable", evidence + ", too close to call"
    holds = "reproduced" if exact else "consistent"
    return holds if high < 0 else f"not {holds}", evidence


def verdicts(results: Results) -> pd.DataFrame:
    claims = published.CLAIMS[results.settings["table"]]
    rows = [(claim.text, *verdict(results, claim)) for claim in claims]
    return pd.DataFrame(rows, columns=["Claim", "Verdict", "Evidence"])


def comparability(results: Results) -> str:
    if results.settings["table"] == "morph":
        return (
            "No column can be compared in value: SOYO's clips, styles, frame count and scales "
            "are unpublished. Compare the order of rows."
        )
    lines = []
    for column in ("lpips", "fid"):
        why = "; ".join(departures(results, tuple(methods_of(results)), (column,)))
        answer = f"cannot be compared ({why})" if why else "can be compared"
        lines.append(f"{column.upper()} {answer}.")
    return " ".join(lines) + " The paper has no Gram distance or time."


def as_text(value: object) -> str:
    return re.sub(r"([^\w\s.,:()-])", r"\\\1", " ".join(str(value).split()))


def markdown(results: Results) -> str:
    table, settings = results.settings["table"], results.settings
    theirs = pd.DataFrame(published.ROWS[table], columns=published.COLUMNS[table])
    if table == "shuffle":
        theirs["ArtFID"] = ((1 + theirs["FID"]) * (1 + theirs["LPIPS"])).round(1)
    parts = [
        "### Our rows",
        ", ".join(f"{key}: {as_text(value)}" for key, value in settings.items()) + ".",
        "; ".join(sorted(set(results.rows["hardware"]))) + ". Brackets are 95% intervals.",
        summary(results).to_markdown(index=False, disable_numparse=True),
        "### Published rows",
        comparability(results),
        theirs.to_markdown(index=False),
        "### The paper's claims",
        verdicts(results).to_markdown(index=False),
    ]
    return "\n\n".join(parts) + "\n"


def write(results: Results) -> Path:
    with writing(path := results.folder / "report.md", force=True) as draft:
        draft.write_text(markdown(results), encoding="utf-8")
    return path
