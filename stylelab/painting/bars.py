"""Find the black bars around a letterboxed or pillarboxed picture.

A night sky is black too. What marks a bar is a long straight edge, and a twin on the far side.
"""

from torch import Tensor

from stylelab.ops.resize import Crop, shape_of

BLACK = 0.07  # Compression leaves a bar about this bright in places.
DIM_BLACK = 0.25  # In a dim frame the bound is this share of its mean, so a fade keeps its bars.
DARKEST_LIT = 1.5 / 255  # However dim the frame is.
SPECKS = 0.03  # The share of a bar's line that may be lit.
SUBTITLES = 0.15  # The share of a whole bar that may be lit.
EDGE = 0.5  # The share of the picture's first lines that must be lit.
RINGING = 3  # Lines over which compression spreads that edge.
THINNEST, THICKEST = 0.01, 0.4  # Of the frame, for one bar.


def lit_pixels(image: Tensor) -> Tensor:
    brightness = image.amax(0)
    black = (DIM_BLACK * brightness.mean()).clamp(DARKEST_LIT, BLACK)
    return (brightness > black).float()


def first_bar(lit: Tensor) -> int:
    """How many black lines come before a straight edge, given the lit share of each line."""
    black = int(((lit > SPECKS).cumsum(0) == 0).sum())
    is_edge = (lit[black : black + RINGING] > EDGE).tolist()
    if True not in is_edge:
        return 0
    thickness = black + is_edge.index(True)
    return thickness if THINNEST <= thickness / len(lit) <= THICKEST and black else 0


def is_barred(lit: Tensor, span: slice) -> bool:
    """Whether the lines on both sides of a span are black, but for subtitles."""
    bars = lit[: span.start], lit[span.stop :]
    return all(bar.mean() < SUBTITLES for bar in bars if len(bar))


def span_between_bars(lit: Tensor) -> slice:
    before, after = first_bar(lit), first_bar(lit.flip(0))
    # Subtitles or a dark scene can hide one edge, and then the other speaks for both.
    span = slice(before or after, len(lit) - (after or before))
    return span if is_barred(lit, span) else slice(0, len(lit))


def held_span(lit: Tensor, held: slice) -> slice:
    """The last frame's bars, unless this one plainly has others or none."""
    found, everything = span_between_bars(lit), slice(0, len(lit))
    moved = max(abs(found.start - held.start), abs(found.stop - held.stop)) > RINGING
    if held == everything or (found != everything and moved) or not is_barred(lit, held):
        return found
    return held


def picture_in(image: Tensor, last: Crop | None = None) -> Crop:
    """The part between any bars. The `last` frame's is kept through a dark scene."""
    last = last or Crop.whole(shape_of(image))
    lit = lit_pixels(image)
    rows = held_span(lit.mean(1), last.rows)
    # With bars on all four sides, one pair can hide the other's edge until it is cut away.
    columns = held_span(lit[rows].mean(0), last.columns)
    rows = held_span(lit[:, columns].mean(1), last.rows)
    return Crop(rows, columns)
