"""Drawings of how things are connected."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from stylelab.view.plots import WIDTH

ARROW = {"arrowstyle": "-|>", "color": "#444"}


def diagram(boxes: Mapping[str, tuple[float, float]], arrows: Sequence[str], title: str) -> Figure:
    """Boxes at (column, row), and arrows written "a > b" with the start of each box's text."""
    columns = max(column for column, _ in boxes.values()) + 1
    rows = max(row for _, row in boxes.values()) + 1
    figure = Figure((min(WIDTH, 2.2 * columns), 0.85 * rows + 0.4), layout="constrained")
    axes = figure.add_subplot(title=title, xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    axes.axis("off")
    frame = {"boxstyle": "round,pad=0.45", "facecolor": "#e8f0fa", "edgecolor": "#35608f"}
    drawn = {
        text: axes.text(*place, text, ha="center", va="center", bbox=frame, fontsize=9)
        for text, place in boxes.items()
    }
    for arrow in arrows:
        starts = arrow.split(" > ")
        a, b = (next(text for text in boxes if text.startswith(start)) for start in starts)
        ends = {"patchA": drawn[a].get_bbox_patch(), "patchB": drawn[b].get_bbox_patch()}
        axes.annotate("", boxes[b], boxes[a], arrowprops=ARROW | ends, zorder=5)
    return figure
