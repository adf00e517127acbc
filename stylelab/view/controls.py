"""An explorer's controls, made only of what both ipywidgets 7 and 8 have."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import ipywidgets
import traitlets
from torch import Tensor

from stylelab.media.images import preview

CELLS = 12  # Places along each side of a picture that can be clicked.
PICTURE_WIDTH = 240  # Pixels.
STORED_PLACES = (1, 6, 10)  # The cells, each way, that a flip-book has pages for.
LABEL = {"description_width": "110px"}


def place_of(column: int, row: int) -> tuple[float, float]:
    return round((column + 0.5) / CELLS, 2), round((row + 0.5) / CELLS, 2)


class Pointer(ipywidgets.GridBox):
    """A picture under a grid of clear buttons. Its value is where it was last clicked, as
    (across, down) from 0 to 1."""

    value = traitlets.Any()
    options = [place_of(column, row) for row, column in product(STORED_PLACES, repeat=2)]

    def __init__(self, image: Tensor, start: tuple[float, float]) -> None:
        _, height, width = image.shape
        extent = {"width": f"{PICTURE_WIDTH}px", "height": f"{PICTURE_WIDTH * height // width}px"}
        one_cell = {"grid_area": "1 / 1", "margin": "0"} | extent
        clear = ipywidgets.Layout(width="auto", height="auto", margin="0", padding="0")
        style = ipywidgets.ButtonStyle(button_color="transparent")
        buttons = []
        for row, column in product(range(CELLS), repeat=2):
            buttons.append(ipywidgets.Button(layout=clear, style=style, tooltip="Look from here"))
            buttons[-1].on_click(partial(self.clicked, place_of(column, row)))
        even = f"repeat({CELLS}, minmax(0, 1fr))"
        rules = {"grid_template_columns": even, "grid_template_rows": even}
        picture = ipywidgets.Image(value=preview(image), format="jpeg", layout=one_cell)
        super().__init__([picture, ipywidgets.GridBox(buttons, layout=one_cell | rules)])
        self.children += (ipywidgets.Label("Click this picture."),)
        self.value = start

    def clicked(self, place: tuple[float, float], _: object) -> None:
        self.value = place


def control(name: str, choices: Sequence[Any] | Tensor, start: Any) -> Any:
    """A picture is clicked, names drop down, and numbers slide. `start` may be None."""
    if isinstance(choices, Tensor):
        return Pointer(choices, start or Pointer.options[len(Pointer.options) // 2])
    options = list(choices)
    value = start if start in options else options[len(options) // 2]
    kind = ipywidgets.Dropdown if isinstance(value, str) else ipywidgets.SelectionSlider
    how = {"description": name.replace("_", " "), "style": LABEL, "layout": {"width": "420px"}}
    return kind(options=options, value=value, **how)
