"""Pictures, curves and flow diagrams. Each function returns a figure, which a notebook shows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from torch import Tensor

WIDTH = 11  # Of a figure, in inches, as are the next three.
WIDEST_PANEL, TALLEST_PANEL = 3.6, 4
TITLE = 0.3
SATURATED = 0.98  # The quantile of a field's lengths that gets full colour.


def as_array(values: Any) -> np.ndarray:
    return torch.as_tensor(values).detach().cpu().float().numpy()


def as_panel(picture: Tensor) -> np.ndarray:
    if picture.ndim == 4:
        picture = torch.cat(list(picture), dim=2)
    array = as_array(picture)
    return array.transpose(1, 2, 0).clip(0, 1) if array.ndim == 3 else array


def show(pictures: Mapping[str, Tensor], title: str = "", columns: int | None = None) -> Figure:
    """Titled panels: (3, H, W) is an image, (N, 3, H, W) a film strip and (H, W) a heat map."""
    strips = any(picture.ndim == 4 for picture in pictures.values())
    panels = {name: as_panel(picture) for name, picture in pictures.items()}
    columns = columns or (1 if strips else len(panels))
    rows = math.ceil(len(panels) / columns)
    aspect = max(panel.shape[0] / panel.shape[1] for panel in panels.values())
    width = WIDTH / columns if strips else min(WIDTH / columns, WIDEST_PANEL)
    height = min(width * aspect, TALLEST_PANEL) + TITLE
    heading = TITLE if title else 0
    figure = Figure((columns * width, rows * height + heading), layout="constrained")
    for index, (name, panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, index)
        axes.imshow(panel, "magma")
        axes.set_title(name, parse_math=False)  # A file's name may hold dollar signs.
        axes.axis("off")
    if title:
        figure.suptitle(title, parse_math=False)
    return figure


def plot(
    x: Any, curves: Mapping[str, Any], xlabel: str, ylabel: str, title: str, **style: Any
) -> Figure:
    figure = Figure((6.4, 3.3), layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    axes.set_title(title, parse_math=False)
    for name, y in curves.items():
        axes.plot(as_array(x), as_array(y), label=name, **style)
    if len(curves) > 1:
        axes.legend(fontsize=8)
    axes.grid(alpha=0.25)
    return figure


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

    def box_named(start: str) -> str:
        return next(text for text in boxes if text.startswith(start))

    for arrow in arrows:
        a, b = map(box_named, arrow.split(" > "))
        ends = {"patchA": drawn[a].get_bbox_patch(), "patchB": drawn[b].get_bbox_patch()}
        axes.annotate(
            "",
            boxes[b],
            boxes[a],
            arrowprops={"arrowstyle": "-|>", "color": "#444"} | ends,
            zorder=5,
        )
    return figure


def field_colours(field: Tensor) -> Tensor:
    """A field as an image: hue is direction, and saturation is length (white stays put)."""
    dx, dy = as_array(field)
    length = np.hypot(dx, dy)
    saturation = (length / (np.quantile(length, SATURATED) + 1e-9)).clip(0, 1)
    hue = np.arctan2(dy, dx) / (2 * np.pi) % 1
    hsv = np.stack([hue, saturation, np.ones_like(dx)], -1)
    return torch.from_numpy(hsv_to_rgb(hsv)).permute(2, 0, 1)
