"""A benchmark's figures, from its rows."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from stylelab.media.images import load_image
from stylelab.view.plots import plot, show


def trade_off(rows: pd.DataFrame, style_column: str) -> Figure:
    is_sweep = rows["method"].str.contains("=")
    means = rows[~is_sweep].groupby("method")[["lpips", style_column]].mean()
    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.add_subplot(
        xlabel="LPIPS to the content", ylabel=f"{style_column} (to the style)"
    )
    for (method, point), marker in zip(means.iterrows(), "osD^vP*Xhp<>d8H", strict=False):
        axes.scatter(point.iloc[0], point.iloc[1], label=method, marker=marker, s=50)
    axes.set_title("Content against style: lower left is better")
    figure.legend(loc="outside right center", fontsize=8)
    return figure


def extremes(rows: pd.DataFrame, style_column: str, picture: Callable[[str], Path]) -> Figure:
    """One method's best and worst case, by the sum of its ranks for content and for style."""
    ranks = rows["lpips"].rank() + rows[style_column].rank()
    order = ranks.sort_values().index
    panels = {}
    for label, row in (("best", rows.loc[order[0]]), ("worst", rows.loc[order[-1]])):
        image = load_image(picture(row["case"]))
        strip = image.shape[2] > image.shape[1]
        panels[f"{label}: {row['content']}, {row['style']}"] = image[None] if strip else image
    return show(panels, rows["method"].iloc[0])


def sweep(rows: pd.DataFrame, name: str, anchors: dict[str, float], column: str) -> Figure:
    """A measure against t_A or lambda. `anchors` are the rows that stand for other values."""
    swept = {m: float(m.partition("=")[2]) for m in rows["method"] if m.startswith(name + "=")}
    means = rows.groupby(rows["method"].map(swept | anchors))[column].mean()
    title = f"{column} against {name}"
    return plot(means.index.tolist(), {column: means.tolist()}, name, column, title, marker="o")
