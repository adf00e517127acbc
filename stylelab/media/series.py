"""Tell a folder's frames from the other pictures in it."""

import re
from pathlib import Path

NUMBER = re.compile(r"\d+")


def natural_order(path: Path) -> str:
    return NUMBER.sub(lambda number: number[0].zfill(20), path.name.lower())


def by_pattern(pictures: list[Path]) -> dict[str, list[Path]]:
    """The pictures whose names differ only in their numbers. The ending counts only where a
    name comes with several."""
    repeated = len({path.stem.lower() for path in pictures}) < len(pictures)
    series: dict[str, list[Path]] = {}
    for path in pictures:
        name = path.name if repeated else path.stem
        series.setdefault(NUMBER.sub("0", name.lower()), []).append(path)
    return series


def main_series(pictures: list[Path]) -> list[Path]:
    """The longest series; of equals, the one whose name the others extend, as `7_depth` does `7`.
    Where most of the pictures belong to no series, all of them."""
    series = {name: paths for name, paths in by_pattern(pictures).items() if len(paths) > 1}
    if 2 * sum(map(len, series.values())) <= len(pictures):
        return pictures
    most = max(map(len, series.values()))
    longest = [name for name, paths in series.items() if len(paths) == most]
    plainest = min(longest, key=len)
    for name in longest:
        if plainest not in name:
            one, other = series[plainest][0], series[name][0]
            raise ValueError(
                f"{one.parent}: holds two series of frames, from {one.name} and from {other.name}; "
                "give each a folder of its own"
            )
    return series[plainest]
