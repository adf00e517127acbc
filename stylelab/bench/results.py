"""A run's stored rows, read back, and their means and intervals."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from stylelab.bench.entries import METHODS
from stylelab.bench.records import BUILT_IN, Row, current_rows
from stylelab.media.samples import DATA
from stylelab.runtime import digest

RECORDED = DATA / "results"
RESAMPLES = 2000  # Of the bootstrap.
# Resampling fewer cases, or fewer different contents or styles, gives far too narrow an interval.
FEWEST_CASES, FEWEST_OF_EACH = 8, 4


class Column(NamedTuple):
    title: str  # It may name settings, in braces.
    higher_is_better: bool = False
    decimals: int = 3


COLUMNS = {
    "lpips": Column("LPIPS ({lpips})"),
    "gram": Column("Gram distance"),
    "marks": Column("Mark distance"),
    "hue": Column("Hue error", decimals=1),
    "palette": Column("Palette distance", decimals=2),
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
    "fid": Column("FID ({fid})", decimals=1),
    "artfid": Column("ArtFID ({fid})", decimals=1),
    "seconds": Column("Seconds", decimals=2),
}


def metrics_in(table: pd.DataFrame) -> list[str]:
    return [column for column in COLUMNS if column in table]


def artfid(fid: float, lpips: float) -> float:
    return (1 + fid) * (1 + lpips)


def are_enough(values: pd.Series) -> bool:
    return len(values) >= FEWEST_CASES and min(values.unstack().shape) >= FEWEST_OF_EACH


def interval(values: pd.Series) -> tuple[float, float]:
    """A 95% bootstrap interval for the mean of values indexed by (content, style). Cases that
    share a content or a style are not independent, so contents and styles are resampled."""
    grid = values.unstack().to_numpy(float)  # NaN where a content did not meet a style.
    rng = np.random.default_rng(0)
    contents, styles = (rng.multinomial(n, np.full(n, 1 / n), RESAMPLES) for n in grid.shape)
    totals = ((contents @ np.nan_to_num(grid)) * styles).sum(1)
    counts = ((contents @ ~np.isnan(grid)) * styles).sum(1)
    means = totals[counts > 0] / counts[counts > 0]
    return tuple(np.quantile(means, [0.025, 0.975]))


@dataclass(frozen=True)
class Results:
    folder: Path
    rows: pd.DataFrame

    @classmethod
    def open(cls, folder: str | Path, cases: set[str] | None = None) -> "Results":
        """Read a finished or unfinished run; with `cases`, only those rows."""
        rows = [row for row in current_rows(Path(folder)) if cases is None or row["case"] in cases]
        if not rows or any(row["settings"] != rows[0]["settings"] for row in rows):
            raise ValueError(f"{folder}: holds no current rows, or rows of different settings")
        return cls(Path(folder), pd.DataFrame(rows).sort_values(["content", "style", "method"]))

    @classmethod
    def recorded(cls, name: str) -> "Results":
        """Read one of the runs that come with stylelab, by its folder's name."""
        if not (known := sorted(path.name for path in RECORDED.glob("*/"))):
            raise FileNotFoundError("this copy has no recorded runs; see data/results of a clone")
        if name not in known:
            raise ValueError(f"no recorded run is called {name!r}; there are {', '.join(known)}")
        return cls.open(RECORDED / name)

    @property
    def settings(self) -> Row:
        return self.rows["settings"].iloc[0]

    @property
    def methods(self) -> list[str]:
        """Ours in the table's order, and then the user's."""
        present = set(self.rows["method"])
        ours = [name for name in METHODS[self.settings["table"]] if name in present]
        return ours + sorted(present.difference(ours))

    def of(self, method: str) -> pd.DataFrame:
        return self.rows[self.rows["method"] == method]

    def only(self, *methods: str) -> "Results":
        return Results(self.folder, self.rows[self.rows["method"].isin(methods)])

    def by_case(self, method: str, column: str) -> pd.Series:
        return self.of(method).set_index(["content", "style"])[column]

    def is_built_in(self, method: str) -> bool:
        """Whether the row is stylelab's own, and not a user's of the same name."""
        return self.of(method).iloc[0].dropna().get("source", BUILT_IN) == BUILT_IN

    def picture(self, case: str) -> Path:
        row = self.rows[self.rows["case"] == case].iloc[0].dropna()
        return self.folder / row.get("picture", f"pictures/{case}.png")

    def fid_file(self, method: str) -> Path:
        cases = sorted(self.of(method)["case"])
        return self.folder / f"fid-{digest(cases)[:12]}.json"

    def fid(self, method: str) -> float | None:
        path = self.fid_file(method)
        return json.loads(path.read_text())["fid"] if path.exists() else None

    def scores(self) -> pd.DataFrame:
        """A row for each method. `X_low` and `X_high` bound the mean `X`; the unknown is NaN."""
        table = pd.DataFrame([self.scores_of(method) for method in self.methods], self.methods)
        order = [column + end for column in COLUMNS for end in ("", "_low", "_high")]
        return table.filter(["cases", *order]).rename_axis("method")

    def scores_of(self, method: str) -> dict[str, float]:
        rows = self.of(method).set_index(["content", "style"]).dropna(axis="columns")
        found: dict[str, float] = {"cases": len(rows)}
        for column, values in rows[metrics_in(rows)].items():
            found[column] = values.median() if column == "seconds" else values.mean()
            if column != "seconds" and are_enough(values):
                found[f"{column}_low"], found[f"{column}_high"] = interval(values)
        if (fid := self.fid(method)) is not None:
            found |= {"fid": fid, "artfid": artfid(fid, found["lpips"])}
        return found
