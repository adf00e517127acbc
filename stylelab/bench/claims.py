"""What the papers claim, and a verdict on each claim from a run's rows."""

from typing import NamedTuple

import pandas as pd

from stylelab.bench.metrics import FEWEST_FOR_FID
from stylelab.bench.protocol import departures, note_on
from stylelab.bench.results import Results, are_enough, interval
from stylelab.media.samples import DATA

UNTESTABLE = "not testable"
MOST_NAMED = 3  # Of the rows that a claim lacks.


class Claim(NamedTuple):
    """That `method` is lower in `column` than every one of `others`."""

    text: str
    column: str
    method: str
    others: list[str]


def claims(table: str) -> list[Claim]:
    rows = pd.read_csv(DATA / "published" / "claims.csv", index_col="table")
    rows["others"] = rows["others"].str.split(";")
    return [Claim(*row) for row in rows.loc[table].itertuples(index=False)]


def find_gap(results: Results, claim: Claim) -> tuple[tuple[float, float] | None, str]:
    """Bounds on the gap to the rival that is hardest to beat, if known, and the evidence."""
    if claim.column == "fid":
        ours, theirs = map(results.fid, (claim.method, *claim.others))
        if ours is None or theirs is None:
            return None, f"FID needs {FEWEST_FOR_FID} results"
        return (ours - theirs, ours - theirs), f"{ours:.1f} against {theirs:.1f}"
    own = results.by_case(claim.method, claim.column)
    gaps = {rival: (own - results.by_case(rival, claim.column)).dropna() for rival in claim.others}
    if any(gap.empty for gap in gaps.values()):
        return None, "no case has this measure for every row"
    if not all(map(are_enough, gaps.values())):
        rival = max(gaps, key=lambda rival: gaps[rival].mean())
        return None, f"{claim.method} minus {rival}: {gaps[rival].mean():+.3f}, from too few cases"
    bounds = {rival: interval(gap) for rival, gap in gaps.items()}
    # A rival that is surely ahead settles the claim, however wide another's interval is.
    rival = max(bounds, key=lambda rival: (bounds[rival][0] > 0, bounds[rival][1]))
    low, high = bounds[rival]
    figures = f"{gaps[rival].mean():+.3f} [{low:+.3f}, {high:+.3f}]"
    return (low, high), f"{claim.method} minus {rival}: {figures}"


def verdict(results: Results, claim: Claim) -> tuple[str, str]:
    """The verdict and its evidence."""
    methods = (claim.method, *claim.others)
    if missing := [method for method in methods if method not in results.methods]:
        rest = f" and {len(missing) - MOST_NAMED} more" if len(missing) > MOST_NAMED else ""
        return UNTESTABLE, f"not run: {', '.join(missing[:MOST_NAMED])}{rest}"
    bounds, evidence = find_gap(results, claim)
    if bounds is None:
        return UNTESTABLE, evidence
    low, high = bounds
    metric = "fid" if claim.column == "fid" else "lpips"
    departs = departures(results, methods, metric) or any(note_on(results, m) for m in methods)
    if departs and low <= 0 <= high:
        return UNTESTABLE, f"{evidence}, too close to call"
    holds = "consistent" if departs else "reproduced"
    return holds if high < 0 else f"not {holds}", evidence
