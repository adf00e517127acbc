"""Controls, for ipywidgets 7 or 8, that redraw a figure and leave it behind in a saved lesson."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

import ipywidgets
import traitlets
from IPython.display import HTML, display
from matplotlib.figure import Figure
from torch import Tensor

from stylelab.media.images import preview
from stylelab.view.lesson import quick
from stylelab.view.plots import base64_jpeg

CELLS = 12  # Places along each side of a picture that can be clicked.
CENTRES = [round((cell + 0.5) / CELLS, 2) for cell in range(CELLS)]
PICTURE_WIDTH = 240  # Pixels.
STORED_PLACES = (1, 6, 10)  # The cells, each way, that a flip-book has pages for.
LABEL = {"description_width": "110px"}
annotate: Callable | None = None  # Gives each explorer's output metadata, for the web site.
# Controls die with their kernel, and JupyterLab then prints an error in their place.
DEAD = ".jp-OutputArea-output.jupyter-widgets:not(:has(*))"
REMINDER = f"""<style>{DEAD} {{ font-size: 0; }} {DEAD}::after {{
font-size: 13px; content: "Run the lesson to bring back this figure's controls."; }}</style>"""


class Pointer(ipywidgets.GridBox):
    """A picture under a grid of clear buttons. Its value is where it was last clicked, as
    (across, down) from 0 to 1."""

    value = traitlets.Any()
    options = [(CENTRES[column], CENTRES[row]) for row, column in product(STORED_PLACES, repeat=2)]

    def __init__(self, image: Tensor, start: tuple[float, float]) -> None:
        _, height, width = image.shape
        extent = {"width": f"{PICTURE_WIDTH}px", "height": f"{PICTURE_WIDTH * height // width}px"}
        one_cell = {"grid_area": "1 / 1", "margin": "0"} | extent
        clear = ipywidgets.Layout(width="auto", height="auto", margin="0", padding="0")
        style = ipywidgets.ButtonStyle(button_color="transparent")
        buttons = []
        for down, across in product(CENTRES, repeat=2):
            buttons.append(ipywidgets.Button(layout=clear, style=style, tooltip="Look from here"))
            buttons[-1].on_click(partial(self.clicked, (across, down)))
        even = f"repeat({CELLS}, minmax(0, 1fr))"
        rules = {"grid_template_columns": even, "grid_template_rows": even}
        picture = ipywidgets.Image(value=preview(image), format="jpeg", layout=one_cell)
        grid = ipywidgets.GridBox(buttons, layout=one_cell | rules)
        super().__init__([picture, grid, ipywidgets.Label("Click this picture.")], value=start)

    def clicked(self, place: tuple[float, float], _: object) -> None:
        self.value = place


def control(name: str, choices: Sequence[Any] | Tensor, start: Any) -> Any:
    """A pointer for a picture, a menu for names, or a slider for numbers. `start` may be None."""
    if isinstance(choices, Tensor):
        return Pointer(choices, start or Pointer.options[len(Pointer.options) // 2])
    options = list(choices)
    value = start if start in options else options[len(options) // 2]
    kind = ipywidgets.Dropdown if isinstance(value, str) else ipywidgets.SelectionSlider
    how = {"description": name.replace("_", " "), "style": LABEL, "layout": {"width": "420px"}}
    return kind(options=options, value=value, **how)


def explore(draw: Callable[..., Figure], **choices: Sequence[Any] | Tensor) -> None:
    """One control for each keyword, which starts at `draw`'s default or else in the middle.

    `interact` would swallow an exception in `draw`. Here it is raised, so a test can see it.
    """
    defaults = inspect.signature(draw).bind_partial()
    defaults.apply_defaults()
    controls = {name: control(name, x, defaults.arguments.get(name)) for name, x in choices.items()}
    failure = ipywidgets.Label()

    def picture() -> dict[str, str]:
        figure = draw(**{name: widget.value for name, widget in controls.items()})
        return {"image/jpeg": base64_jpeg(figure), "text/plain": "A live figure"}

    def redraw(_: object) -> None:
        failure.value = ""
        try:
            bundle = picture()
        except Exception as error:
            failure.value = repr(error)  # A live callback's traceback only reaches the log.
            raise
        if shown:
            shown.update(bundle, raw=True)

    first, notes = picture(), annotate(draw, controls) if annotate else {}
    display(HTML(REMINDER), ipywidgets.VBox([*controls.values(), failure]))
    shown = display(first, raw=True, metadata=notes, display_id=True)
    for widget in controls.values():
        widget.observe(redraw, "value")
        for value in quick([], [widget.options[0], widget.options[-1], widget.value]):
            widget.value = value
