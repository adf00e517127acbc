"""A run's stored rows, read back."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from stylelab.bench import records
from stylelab.bench.records import BUILT_IN, Row
from stylelab.bench.tables import TABLES
from stylelab.media.samples import DATA
from stylelab.runtime import digest

RECORDED = DATA / "results"


def of_latest_code(rows: list[Row]) -> list[Row]:
    """From rows in order of time. A mean must not mix results from before and after an edit."""
    latest = {row["method"]: row.get("code") for row in rows}
    return [row for row in rows if row.get("code") == latest[row["method"]]]


@dataclass(frozen=True)
class Results:
    folder: Path
    rows: pd.DataFrame

    @classmethod
    def open(cls, folder: str | Path, cases: set[str] | None = None) -> "Results":
        """A finished or unfinished run; with `cases`, only those rows."""
        stored = records.read_rows(Path(folder))
        wanted = [row for row in stored if cases is None or row["case"] in cases]
        if len({json.dumps(row["settings"], sort_keys=True) for row in wanted}) != 1:
            raise ValueError(f"{folder}: holds no rows, or rows made with different settings")
        rows = pd.DataFrame(of_latest_code(records.newest(wanted)))
        return cls(Path(folder), rows.sort_values(["content", "style", "method"]))

    @classmethod
    def recorded(cls, name: str) -> "Results":
        """One of the runs that come with stylelab, by its folder's name."""
        if not RECORDED.is_dir():
            raise FileNotFoundError(
                "this copy of stylelab was installed without its recorded results; "
                "they are in data/results of a clone"
            )
        known = sorted(path.name for path in RECORDED.iterdir() if path.is_dir())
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
        ours = [name for name in TABLES[self.settings["table"]].methods if name in present]
        return ours + sorted(present.difference(ours))

    def of(self, method: str) -> pd.DataFrame:
        return self.rows[self.rows["method"] == method]

    def only(self, *methods: str) -> "Results":
        return Results(self.folder, self.rows[self.rows["method"].isin(methods)])

    def by_case(self, method: str, column: str) -> pd.Series:
        return self.of(method).set_index(["content", "style"])[column]

    def is_built_in(self, method: str) -> bool:
        """A user's row may have the name of one of ours."""
        return self.of(method).iloc[0].dropna().get("source", BUILT_IN) == BUILT_IN

    def is_unsigned(self, method: str) -> bool:
        """Whether it was stored without a fingerprint of its code, as early rows were."""
        return "code" not in self.of(method).iloc[0].dropna()

    def picture(self, case: str) -> Path:
        row = self.rows[self.rows["case"] == case].iloc[0].dropna()
        return self.folder / row.get("picture", f"pictures/{case}.png")

    def fid_file(self, method: str) -> Path:
        cases = sorted(self.of(method)["case"])
        return self.folder / f"fid-{digest(cases)[:12]}.json"

    def fid(self, method: str) -> float | None:
        path = self.fid_file(method)
        return json.loads(path.read_text())["fid"] if path.exists() else None
