"""Pictures, curves and flow diagrams. Each function returns a figure, which a notebook shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from torch import Tensor

WIDTH = 11  # Inches.


def as_array(values: Any) -> np.ndarray:
    return torch.as_tensor(values).detach().cpu().float().numpy()


def show(pictures: Mapping[str, Tensor], title: str = "", columns: int | None = None) -> Figure:
    """Titled panels: (3, H, W) is an image, (N, 3, H, W) a film strip and (H, W) a heat map."""
    strips = any(x.ndim == 4 for x in pictures.values())
    panels = {name: torch.cat([*x], 2) if x.ndim == 4 else x for name, x in pictures.items()}
    columns = columns or (1 if strips else len(panels))
    rows, aspect = (
        -(-len(panels) // columns),
        max(x.shape[-2] / x.shape[-1] for x in panels.values()),
    )
    width = WIDTH / columns if strips else min(WIDTH / columns, 3.6)
    height = rows * (min(width * aspect, 4) + 0.3) + 0.3 * bool(title)
    figure = Figure((width * columns, height), layout="constrained")
    for index, (name, panel) in enumerate(panels.items(), 1):
        axes, array = figure.add_subplot(rows, columns, index), as_array(panel)
        axes.imshow(array.transpose(1, 2, 0).clip(0, 1) if array.ndim == 3 else array, "magma")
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
    columns, rows = (max(place[i] for place in boxes.values()) + 1 for i in (0, 1))
    figure = Figure((min(WIDTH, 2.2 * columns), 0.85 * rows + 0.4), layout="constrained")
    axes = figure.add_subplot(title=title, xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
    axes.axis("off")
    frame = {"boxstyle": "round,pad=0.45", "facecolor": "#e8f0fa", "edgecolor": "#35608f"}
    drawn = {
        text: axes.text(*place, text, ha="center", va="center", bbox=frame, fontsize=9)
        for text, place in boxes.items()
    }
    for arrow in arrows:
        a, b = (next(t for t in boxes if t.startswith(name)) for name in arrow.split(" > "))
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
    saturation = (length / (np.quantile(length, 0.98) + 1e-9)).clip(0, 1)
    hsv = np.stack([np.arctan2(dy, dx) / (2 * np.pi) % 1, saturation, np.ones_like(dx)], -1)
    return torch.from_numpy(hsv_to_rgb(hsv)).permute(2, 0, 1)
