"""A benchmark's figures, from its rows. `headings` gives the axes' labels, by column."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from stylelab.media.images import load_image
from stylelab.view.plots import plot, show

Headings = Mapping[str, str] | None
MARKERS = "osD^vP*Xhp<>d"  # With the ten colours, these tell 130 methods apart.
PANEL_WIDTH, PANEL_HEIGHT, LEGEND_WIDTH = 4.2, 3.8, 1.6  # Inches.
SWEEPS = ("t_A=", "lambda=")  # How the names of the rows that `sweep` draws begin.
WIDE_RANGE = 10  # Times that differ by more than this factor get a logarithmic axis.
QUICKEST = 0.01  # Seconds. A logarithmic axis has no place for a control that takes none.


def scatter_methods(
    rows: pd.DataFrame, across: str, columns: Sequence[str], title: str, headings: Headings
) -> Figure:
    """A panel for each column, with a marker for each method at its means, or its median time."""
    how = {column: "median" if column == "seconds" else "mean" for column in (across, *columns)}
    means = rows[~rows["method"].str.startswith(SWEEPS)].groupby("method").agg(how)
    x = means[across].clip(lower=QUICKEST) if across == "seconds" else means[across]
    labels = {column: column for column in means} | dict(headings or {})
    figure = Figure((len(columns) * PANEL_WIDTH + LEGEND_WIDTH, PANEL_HEIGHT), layout="constrained")
    figure.suptitle(f"{title}: lower left is better")
    for index, column in enumerate(columns, 1):
        axes = figure.add_subplot(1, len(columns), index)
        if across == "seconds" and x.max() > WIDE_RANGE * x.min():
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        for method, marker in zip(means.index, cycle(MARKERS)):
            axes.scatter(x[method], means[column][method], marker=marker, s=70, alpha=0.85)
        axes.set(xlabel=labels[across], ylabel=labels[column])
        axes.grid(alpha=0.25)
        axes.margins(0.1)
    legend = figure.legend(axes.collections, means.index, loc="outside right center", fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)  # A method's name may hold dollar signs.
    return figure


def trade_off(rows: pd.DataFrame, style_column: str, headings: Headings = None) -> Figure:
    return scatter_methods(rows, "lpips", [style_column], "Content against style", headings)


def against_speed(rows: pd.DataFrame, columns: Sequence[str], headings: Headings = None) -> Figure:
    return scatter_methods(rows, "seconds", columns, "Quality against speed", headings)


def extremes(rows: pd.DataFrame, style_column: str, picture: Callable[[str], Path]) -> Figure:
    """One method's best and worst case, by the sum of its ranks for content and for style."""
    order = (rows["lpips"].rank() + rows[style_column].rank()).sort_values().index
    panels = {}
    for label, row in (("best", rows.loc[order[0]]), ("worst", rows.loc[order[-1]])):
        image = load_image(picture(row["case"]))
        strip = image.shape[2] > image.shape[1]
        panels[f"{label}: {row['content']}, {row['style']}"] = image[None] if strip else image
    return show(panels, rows["method"].iloc[0])


def sweep(
    rows: pd.DataFrame, name: str, anchors: dict[str, float], column: str, headings: Headings = None
) -> Figure:
    """A metric against t_A or lambda. `anchors` are the rows that stand for other values."""
    swept = {m: float(m.partition("=")[2]) for m in rows["method"] if m.startswith(name + "=")}
    means = rows.groupby(rows["method"].map(swept | anchors))[column].mean()
    label = (headings or {}).get(column, column)
    title = f"The sweep of {name}"
    return plot(means.index.tolist(), {label: means.tolist()}, name, label, title, marker="o")
