"""A benchmark's figures, from its rows. `headings` gives the axes' labels, by column."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from stylelab.media.images import load_image
from stylelab.view.plots import plot, show

Headings = Mapping[str, str] | None

MARKERS = "osD^vP*Xhp<>d"  # With the ten colours, these tell 130 methods apart.
PANEL_WIDTH, PANEL_HEIGHT, LEGEND_WIDTH = 4.2, 3.8, 1.6  # Inches.
SWEEPS = ("t_A=", "lambda=")  # How the names of the rows that `sweep` draws begin.
WIDE_RANGE = 10  # Times that differ by more than this factor get a logarithmic axis.
QUICKEST = 0.01  # Seconds. A logarithmic axis has no place for a control that takes none.


def label_of(column: str, headings: Headings) -> str:
    return (headings or {}).get(column, column)


def scatter(axes: Axes, points: pd.DataFrame, headings: Headings) -> None:
    """A marker for each method, at its two columns."""
    for (_, point), marker in zip(points.iterrows(), cycle(MARKERS), strict=False):
        axes.scatter(point.iloc[0], point.iloc[1], marker=marker, s=70, alpha=0.85)
    across, up = (label_of(column, headings) for column in points.columns)
    axes.set(xlabel=across, ylabel=up)
    axes.grid(alpha=0.25)
    axes.margins(0.1)


def with_panels(count: int, title: str) -> Figure:
    figure = Figure((count * PANEL_WIDTH + LEGEND_WIDTH, PANEL_HEIGHT), layout="constrained")
    figure.subplots(1, count)
    figure.suptitle(title)
    return figure


def add_legend(figure: Figure, methods: Sequence[str]) -> None:
    markers = figure.axes[0].collections
    legend = figure.legend(markers, methods, loc="outside right center", fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)  # A method's name may hold dollar signs.


def by_method(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Means, but the median time, as in the tables."""
    how = {column: "median" if column == "seconds" else "mean" for column in columns}
    return rows[~rows["method"].str.startswith(SWEEPS)].groupby("method").agg(how)


def trade_off(rows: pd.DataFrame, style_column: str, headings: Headings = None) -> Figure:
    means = by_method(rows, ["lpips", style_column])
    figure = with_panels(1, "Content against style: lower left is better")
    scatter(figure.axes[0], means, headings)
    add_legend(figure, list(means.index))
    return figure


def against_speed(rows: pd.DataFrame, columns: Sequence[str], headings: Headings = None) -> Figure:
    """A panel for each of some measures in which lower is better."""
    means = by_method(rows, ["seconds", *columns])
    means["seconds"] = means["seconds"].clip(lower=QUICKEST)
    figure = with_panels(len(columns), "Quality against speed: lower left is better")
    for axes, column in zip(figure.axes, columns, strict=True):
        if means["seconds"].max() > WIDE_RANGE * means["seconds"].min():
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        scatter(axes, means[["seconds", column]], headings)
    add_legend(figure, list(means.index))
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


def sweep(
    rows: pd.DataFrame, name: str, anchors: dict[str, float], column: str, headings: Headings = None
) -> Figure:
    """A measure against t_A or lambda. `anchors` are the rows that stand for other values."""
    swept = {m: float(m.partition("=")[2]) for m in rows["method"] if m.startswith(name + "=")}
    means = rows.groupby(rows["method"].map(swept | anchors))[column].mean()
    label = label_of(column, headings)
    title = f"The sweep of {name}"
    return plot(means.index.tolist(), {label: means.tolist()}, name, label, title, marker="o")
