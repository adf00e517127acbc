"""Controls that redraw a figure, and leave its picture behind in a saved lesson."""

import base64
import inspect
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets
import numpy as np
from IPython.display import HTML, display
from matplotlib.figure import Figure
from torch import Tensor

from stylelab.view.controls import control
from stylelab.view.lesson import quick
from stylelab.view.plots import as_jpeg

FLIP_BOOKS = "STYLELAB_FLIP_BOOKS"  # Set by the tool that stores the lessons' outputs.
MOST_PAGES = 9  # Of a flip-book, for each control.
# Controls die with their kernel, and JupyterLab then prints an error in their place.
DEAD = ".jp-OutputArea-output.jupyter-widgets:not(:has(*))"
REMINDER = f"""<style>{DEAD} {{ font-size: 0; }} {DEAD}::after {{
font-size: 13px; content: "Run the lesson to bring back this figure's controls."; }}</style>"""


def encoded(figure: Figure) -> str:
    return base64.b64encode(as_jpeg(figure)).decode()


def flip_book(draw: Callable[..., Figure], controls: dict[str, Any]) -> dict[str, Any]:
    """For each control, pages through its values, with the others left at their start."""
    start, book = {name: widget.value for name, widget in controls.items()}, {}
    for name, widget in controls.items():
        spread = np.linspace(0, len(widget.options) - 1, MOST_PAGES).round()
        values = [x for i, x in enumerate(widget.options) if i in spread or x == start[name]]
        pages = [[str(x), encoded(draw(**start | {name: x}))] for x in values]
        book[name] = {"start": values.index(start[name]), "pages": pages}
    return book


def explore(draw: Callable[..., Figure], **choices: Sequence[Any] | Tensor) -> None:
    """One control for each keyword, which starts at `draw`'s default or else in the middle.

    `interact` would swallow an exception in `draw`. Here it is raised, so a test can see it.
    """
    defaults = {name: p.default for name, p in inspect.signature(draw).parameters.items()}
    starts = {name: x for name, x in defaults.items() if x is not inspect.Parameter.empty}
    controls = {name: control(name, x, starts.get(name)) for name, x in choices.items()}
    failure = ipywidgets.Label()

    def picture() -> dict[str, str]:
        figure = draw(**{name: widget.value for name, widget in controls.items()})
        return {"image/jpeg": encoded(figure), "text/plain": "A live figure"}

    def redraw(_: object) -> None:
        failure.value = ""
        try:
            bundle = picture()
        except Exception as error:
            failure.value = repr(error)  # A live callback's traceback only reaches the log.
            raise
        if shown:
            shown.update(bundle, raw=True)

    began, first = time.perf_counter(), picture()
    notes: dict[str, Any] = {"seconds": time.perf_counter() - began}
    if os.environ.get(FLIP_BOOKS):
        notes["flip_book"] = flip_book(draw, controls)
    display(HTML(REMINDER), ipywidgets.VBox([*controls.values(), failure]))
    shown = display(first, raw=True, metadata=notes, display_id=True)
    for widget in controls.values():
        widget.observe(redraw, "value")
        for value in quick([], [widget.options[0], widget.options[-1], widget.value]):
            widget.value = value
