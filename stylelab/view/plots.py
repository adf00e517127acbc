"""Pictures, videos, curves and diagrams. Most functions return a figure, for a notebook to show."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import torch
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from torch import Tensor

from stylelab.api.result import STRIP, video_tag
from stylelab.media.clips import open_clip
from stylelab.media.pixels import to_pil, to_tensor
from stylelab.media.sheets import GAP, captioned
from stylelab.ops.resize import resize, scaled, shape_of

WIDTH = 11  # Of a figure, in inches, as are the next three.
WIDEST_PANEL, TALLEST_PANEL = 3.6, 4
TITLE = 0.3
SATURATED = 0.98  # The quantile of a field's lengths that gets full colour.
ARROWS = 13  # Along each side of a field.
ARROW = {"arrowstyle": "-|>", "color": "#444"}  # In a diagram.
SHOWN_SIDE = 288  # A video's smaller frames are enlarged, so that flicker can be seen.


def as_array(values: Any) -> np.ndarray:
    return torch.as_tensor(values).detach().cpu().float().numpy()


def base64_jpeg(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="jpeg", pil_kwargs={"quality": 80})
    return base64.b64encode(file.getvalue()).decode()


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


def with_caption(frame: Tensor, caption: str) -> Tensor:
    shape = shape_of(frame)
    picture = to_pil(resize(frame, scaled(shape, max(SHOWN_SIDE, min(shape)))))
    return to_tensor(captioned(picture, caption, picture.width + GAP))


def play(videos: Mapping[str, Tensor], fps: float = 12) -> None:
    """Play titled (N, 3, H, W) videos of one size side by side, or else show their film strips."""
    panels = [[with_caption(frame, name) for frame in video] for name, video in videos.items()]
    frames = [torch.cat(row, dim=2) for row in zip(*panels, strict=False)]
    times = [index / fps for index in range(len(frames) + 1)]
    player = video_tag(frames, replace(open_clip(frames), times=times))
    picks = torch.linspace(0, len(frames) - 1, STRIP).round().long()
    strips = base64_jpeg(show({name: video[picks] for name, video in videos.items()}))
    display({"text/html": player, "image/jpeg": strips, "text/plain": "Videos"}, raw=True)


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


def compare(scores: Any, across: str, up: str, labels: Mapping[str, str]) -> Figure:
    """A marker for each method in a benchmark's `scores`, placed by two of their columns."""
    figure = plot([], {}, labels[across], labels[up], "Lower left is better")
    [axes] = figure.axes
    for (_, row), marker in zip(scores.iterrows(), cycle("osD^vP*")):
        axes.scatter(row[across], row[up], marker=marker, s=70)
    if across == "seconds" and scores[across].max() > 10 * scores[across].min():
        axes.set_xscale("log")
    legend = figure.legend(axes.collections, scores.index, loc="outside right center", fontsize=8)
    for text in legend.get_texts():
        text.set_parse_math(False)  # A method's name may hold dollar signs.
    return figure


def field_colours(field: Tensor) -> Tensor:
    """A field as an image: hue is direction, and saturation is length (white stays put)."""
    dx, dy = as_array(field)
    length = np.hypot(dx, dy)
    saturation = (length / (np.quantile(length, SATURATED) + 1e-9)).clip(0, 1)
    hue = np.arctan2(dy, dx) / (2 * np.pi) % 1
    hsv = np.stack([hue, saturation, np.ones_like(dx)], -1)
    return torch.from_numpy(hsv_to_rgb(hsv)).permute(2, 0, 1)


def add_arrows(axes: Axes, field: Tensor, colour: str = "red", zoom: float = 1) -> None:
    """Draw some of a field's arrows on a panel, at `zoom` times their length."""
    dx, dy = as_array(field)
    y, x = np.indices(dx.shape)
    gap = max(1, len(dx) // ARROWS)
    some = np.s_[gap // 2 :: gap, gap // 2 :: gap]
    true_to_scale: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1 / zoom}
    axes.quiver(x[some], y[some], dx[some], dy[some], color=colour, width=0.007, **true_to_scale)


def detail(image: Tensor, across: float, down: float, share: float = 1 / 3) -> Tensor:
    """A square to zoom in on. `across` and `down` run from 0 at one edge to 1 at the other."""
    height, width = image.shape[-2:]
    length = round(share * min(height, width))
    top, left = round(down * (height - length)), round(across * (width - length))
    return image[..., top : top + length, left : left + length]


def scatter(clouds: Mapping[str, Tensor], outline: Tensor) -> Figure:
    """A panel for each (N, 2) cloud of points, drawn over a grey line through `outline`."""
    figure = Figure((WIDTH / 4 * len(clouds), WIDTH / 4 + TITLE), layout="constrained")
    for index, (title, points) in enumerate(clouds.items(), 1):
        axes = figure.add_subplot(1, len(clouds), index, title=title, xlabel="x", ylabel="y")
        axes.plot(*as_array(outline).T, color="0.8", zorder=0)
        x, y = as_array(points).T
        axes.scatter(x, y, s=6)
        axes.set(xlim=(-3, 3), ylim=(-3, 3), aspect="equal")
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
    for arrow in arrows:
        starts = arrow.split(" > ")
        a, b = (next(text for text in boxes if text.startswith(start)) for start in starts)
        ends = {"patchA": drawn[a].get_bbox_patch(), "patchB": drawn[b].get_bbox_patch()}
        axes.annotate("", boxes[b], boxes[a], arrowprops=ARROW | ends, zorder=5)
    return figure
