"""Judge a paper's claim by a run's rows."""

from collections.abc import Sequence

from stylelab.bench.intervals import are_enough, interval
from stylelab.bench.metrics import FEWEST_FOR_FID
from stylelab.bench.protocol import departures, note_on
from stylelab.bench.published import Claim
from stylelab.bench.results import Results

UNTESTABLE = "not testable"
MOST_NAMED = 3  # Of the rows that a claim lacks.
Finding = tuple[tuple[float, float] | None, str]  # Bounds on the gap, if known, and the evidence.


def in_brief(names: Sequence[str]) -> str:
    named = ", ".join(names[:MOST_NAMED])
    return named if len(names) <= MOST_NAMED else f"{named} and {len(names) - MOST_NAMED} more"


def gap_in_fid(results: Results, claim: Claim) -> Finding:
    ours, theirs = map(results.fid, (claim.method, *claim.others))
    if ours is None or theirs is None:
        return None, f"FID needs {FEWEST_FOR_FID} results"
    return (ours - theirs, ours - theirs), f"{ours:.1f} against {theirs:.1f}"


def gap_in_means(results: Results, claim: Claim) -> Finding:
    """Case by case, to the rival that the method is least sure to beat."""
    own = results.by_case(claim.method, claim.column)
    gaps = {rival: (own - results.by_case(rival, claim.column)).dropna() for rival in claim.others}
    if any(gap.empty for gap in gaps.values()):
        return None, "no case has this measure for every row"
    if not all(map(are_enough, gaps.values())):
        rival = max(gaps, key=lambda rival: gaps[rival].mean())
        gap = gaps[rival]
        return None, f"{claim.method} minus {rival}: {gap.mean():+.3f}, from too few cases"
    bounds = {rival: interval(gap) for rival, gap in gaps.items()}
    # A rival that is surely ahead settles the claim, however wide another's interval is.
    rival = max(bounds, key=lambda rival: (bounds[rival][0] > 0, bounds[rival][1]))
    low, high = bounds[rival]
    figures = f"{gaps[rival].mean():+.3f} [{low:+.3f}, {high:+.3f}]"
    return (low, high), f"{claim.method} minus {rival}: {figures}"


def follows_the_paper(results: Results, claim: Claim) -> bool:
    involved = (claim.method, *claim.others)
    judge = "fid" if claim.column == "fid" else "lpips"
    noted = any(note_on(results, method) for method in involved)
    return not noted and not departures(results, involved, judge)


def verdict(results: Results, claim: Claim) -> tuple[str, str]:
    """The verdict and its evidence."""
    if missing := [m for m in (claim.method, *claim.others) if m not in results.methods]:
        return UNTESTABLE, f"not run: {in_brief(missing)}"
    find_gap = gap_in_fid if claim.column == "fid" else gap_in_means
    bounds, evidence = find_gap(results, claim)
    if bounds is None:
        return UNTESTABLE, evidence
    low, high = bounds
    exact = follows_the_paper(results, claim)
    if low <= 0 <= high and not exact:
        return UNTESTABLE, f"{evidence}, too close to call"
    holds = "reproduced" if exact else "consistent"
    return holds if high < 0 else f"not {holds}", evidence
