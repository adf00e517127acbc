"""What the tools learn of each explorer. It runs in a lesson's kernel, as `widgets.annotate`."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from stylelab.view.plots import base64_jpeg

MOST_PAGES = 9  # Of a flip-book, for each control.


def seconds(draw: Callable[..., Figure], controls: dict[str, Any]) -> dict[str, Any]:
    """How long one drawing takes."""
    began = time.perf_counter()
    base64_jpeg(draw(**{name: widget.value for name, widget in controls.items()}))
    return {"seconds": time.perf_counter() - began}


def flip_book(draw: Callable[..., Figure], controls: dict[str, Any]) -> dict[str, Any]:
    """For each control, pages through its values, with the others left at their start."""
    start, book = {name: widget.value for name, widget in controls.items()}, {}
    for name, widget in controls.items():
        spread = np.linspace(0, len(widget.options) - 1, MOST_PAGES).round()
        values = [x for i, x in enumerate(widget.options) if i in spread or x == start[name]]
        pages = [[str(x), base64_jpeg(draw(**start | {name: x}))] for x in values]
        book[name] = {"start": values.index(start[name]), "pages": pages}
    return {"flip_book": book}
