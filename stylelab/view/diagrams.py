"""Drawings of how things are connected."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from stylelab.models.backbone import Backbone
from stylelab.models.hooks import last_decoder_layers, self_attention_layers
from stylelab.view.plots import WIDTH

PLAIN, ATTENDING, INJECTED = "convolutions", "with self-attention", "with injected self-attention"
COLOURS = {PLAIN: "#9db7d5", ATTENDING: "#f2c14e", INJECTED: "#d1495b"}
ARROW = {"arrowstyle": "-|>", "color": "#444"}
SKIP = ARROW | {"color": "grey", "linestyle": "--", "shrinkA": 11, "shrinkB": 11}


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


def blocks(backbone: Backbone, half: str) -> Iterator[tuple[int, str]]:
    """For each block of the encoder or decoder: how often the latent was halved, and its kind."""
    levels, injected = getattr(backbone.unet, half), last_decoder_layers(backbone.unet)
    attending = self_attention_layers(backbone.unet)
    for number, level in enumerate(levels):
        depth = number if half == "down_blocks" else len(levels) - 1 - number
        if half == "down_blocks":  # The first convolution, or the one that halves.
            yield depth, PLAIN
        for index in range(len(level.resnets)):
            name = f"{half}.{number}.attentions.{index}.transformer_blocks.0.attn1"
            kind = ATTENDING if name in attending else PLAIN
            yield depth, INJECTED if name in injected else kind


def unet_diagram(backbone: Backbone) -> Figure:
    """A backbone's own UNet, with its skip connections and the layers that SOYO injects into."""
    encoder, decoder = (list(blocks(backbone, half)) for half in ("down_blocks", "up_blocks"))
    deepest, _ = encoder[-1]
    middle = [(deepest, ATTENDING)] if backbone.unet.mid_block else []
    depths, kinds = np.array(encoder + middle + decoder, object).T
    figure = Figure((WIDTH, 4), layout="constrained")
    title = f"The UNet of {backbone.name}: the encoder goes down, and the decoder comes up"
    axes = figure.add_subplot(title=title, xlabel="order of computation", ylabel="size of the grid")
    axes.plot(depths, color="#444", zorder=1)
    for kind, colour in COLOURS.items():
        places = np.flatnonzero(kinds == kind)
        axes.scatter(places, depths[places], s=330, c=colour, marker="s", label=kind, zorder=2)
    for place, (depth, _) in enumerate(encoder):
        end = len(depths) - 1 - place
        arc = {"connectionstyle": f"arc3,rad={-min(0.5, 1.5 / (end - place))}"}
        axes.annotate("", (end, depth), (place, depth), arrowprops=SKIP | arc)
    axes.plot([], "--", color="grey", label="skip connection")
    sizes = [f"1/{backbone.scale * 2**depth} of\nthe picture" for depth in range(deepest + 1)]
    axes.set(xticks=[], yticks=range(deepest + 1), yticklabels=sizes, ylim=(deepest + 0.4, -0.6))
    figure.legend(loc="outside lower center", ncols=4, markerscale=0.6, frameon=False)
    return figure
