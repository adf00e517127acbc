"""Drawings of how things are connected."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from stylelab.models.backbone import Backbone
from stylelab.models.hooks import last_decoder_layers
from stylelab.view.plots import WIDTH

PLAIN, ATTENDING, INJECTED = "convolutions", "with self-attention", "with injected self-attention"
COLOURS = {PLAIN: "#9db7d5", ATTENDING: "#f2c14e", INJECTED: "#d1495b"}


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


class Block(NamedTuple):
    depth: int  # How often the latent has been halved.
    kind: str


def blocks(backbone: Backbone, half: str) -> Iterator[Block]:
    """The encoder's blocks, which each feed a skip connection, or the decoder's, which read one."""
    levels, injected = getattr(backbone.unet, half), last_decoder_layers(backbone.unet)
    for number, level in enumerate(levels):
        depth = number if half == "down_blocks" else len(levels) - 1 - number
        if half == "down_blocks":  # The first convolution, or the one that halves.
            yield Block(depth, PLAIN)
        for index in range(len(level.resnets)):
            name = f"{half}.{number}.attentions.{index}.transformer_blocks.0.attn1"
            kind = ATTENDING if name in backbone.layers else PLAIN
            yield Block(depth, INJECTED if name in injected else kind)


def unet_diagram(backbone: Backbone) -> Figure:
    """A backbone's own UNet, with its skip connections and the layers that SOYO injects into."""
    encoder, decoder = (list(blocks(backbone, half)) for half in ("down_blocks", "up_blocks"))
    middle = [Block(encoder[-1].depth, ATTENDING)] if backbone.unet.mid_block else []
    path = encoder + middle + decoder
    figure = Figure((WIDTH, 4), layout="constrained")
    title = f"The UNet of {backbone.name}: the encoder goes down, and the decoder comes up"
    axes = figure.add_subplot(title=title, xlabel="order of computation", ylabel="size of the grid")
    axes.plot([block.depth for block in path], color="#444", zorder=1)
    for kind, colour in COLOURS.items():
        places = [place for place, block in enumerate(path) if block.kind == kind]
        depths = [path[place].depth for place in places]
        axes.scatter(places, depths, s=330, c=colour, marker="s", label=kind, zorder=2)
    for place, block in enumerate(encoder):
        start, end = (place, block.depth), (len(path) - 1 - place, block.depth)
        arc = f"arc3,rad={-min(0.5, 1.5 / (end[0] - place))}"
        line = {"arrowstyle": "-|>", "linestyle": "--", "color": "grey", "connectionstyle": arc}
        axes.annotate("", end, start, arrowprops=line | {"shrinkA": 11, "shrinkB": 11})
    axes.plot([], "--", color="grey", label="skip connection")
    depths = list(range(encoder[-1].depth + 1))
    axes.set_yticks(depths, [f"1/{backbone.scale * 2**d} of\nthe picture" for d in depths])
    axes.set(xticks=[], ylim=(depths[-1] + 0.4, -0.6))
    figure.legend(loc="outside lower center", ncols=4, markerscale=0.6, frameon=False)
    return figure
