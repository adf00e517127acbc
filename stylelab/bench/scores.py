"""A run as numbers: a row for each method, and a column for each measure."""

from typing import NamedTuple

import pandas as pd

from stylelab.bench.intervals import are_enough, interval
from stylelab.bench.results import Results


class Column(NamedTuple):
    title: str  # It may name settings, in braces.
    higher_is_better: bool = False
    decimals: int = 3


MEANS = {  # Over cases.
    "lpips": Column("LPIPS ({lpips})"),
    "gram": Column("Gram distance"),
    "marks": Column("Mark distance"),
    "style_loss": Column("StyleLoss", decimals=2),
    "similarity": Column("Frame similarity ({embedding})", higher_is_better=True),
    "ppl": Column("PPL"),
    "pdv": Column("PDV"),
    "warp": Column("Warp error", decimals=1),
    "balance": Column("Balance"),
    "unevenness": Column("Unevenness"),
    "crispness": Column("Crispness", higher_is_better=True),
    "end_lpips": Column("LPIPS at the ends"),
    "end_gram": Column("Gram distance at the ends"),
}
COLUMNS = MEANS | {
    "fid": Column("FID ({fid})", decimals=1),
    "artfid": Column("ArtFID ({fid})", decimals=1),
    "seconds": Column("Seconds", decimals=2),
}


def title_of(column: str, results: Results) -> str:
    return COLUMNS[column].title.format(**results.settings)


def artfid(fid: float, lpips: float) -> float:
    return (1 + fid) * (1 + lpips)


def scores_of(results: Results, method: str) -> dict[str, float]:
    rows = results.of(method)
    found: dict[str, float] = {"cases": len(rows)}
    measured = [column for column in MEANS if column in rows and rows[column].notna().all()]
    for column in measured:
        values = results.by_case(method, column)
        found[column] = values.mean()
        if are_enough(values):
            found[f"{column}_low"], found[f"{column}_high"] = interval(values)
    if (fid := results.fid(method)) is not None:
        found |= {"fid": fid, "artfid": artfid(fid, found["lpips"])}
    if "seconds" in rows and rows["seconds"].notna().all():
        found["seconds"] = rows["seconds"].median()
    return found


def scores(results: Results) -> pd.DataFrame:
    """Indexed by method. `X_low` and `X_high` bound the mean `X`; what is not known is NaN."""
    table = pd.DataFrame([scores_of(results, method) for method in results.methods])
    order = [column + end for column in COLUMNS for end in ("", "_low", "_high")]
    table = table[["cases", *(column for column in order if column in table)]]
    return table.set_axis(pd.Index(results.methods, name="method"))


def measures_in(table: pd.DataFrame) -> list[str]:
    return [column for column in COLUMNS if column in table]
