"""Sliders that redraw a figure, and leave a picture behind on a static page."""

import base64
import io
import time
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets
from IPython.display import display
from matplotlib.figure import Figure

from stylelab.view.lesson import quick


def explore(draw: Callable[..., Figure], **choices: Sequence[Any]) -> None:
    """One slider for each keyword, over its values and starting at the middle one.

    `interact` would swallow an exception in `draw`. Here it is raised, so a test can see it.
    """
    sliders = {
        name: ipywidgets.SelectionSlider(
            options=list(values), index=len(values) // 2, description=name, continuous_update=False
        )
        for name, values in choices.items()
    }
    picture, failure = ipywidgets.Image(format="jpeg"), ipywidgets.Label()
    seconds = []
    picture.layout.max_width = "max-content"

    def redraw(_: object = None) -> None:
        start = time.perf_counter()
        failure.value = ""
        try:
            figure = draw(**{name: slider.value for name, slider in sliders.items()})
        except Exception as error:
            failure.value = repr(error)  # A live callback's traceback only reaches the log.
            raise
        file = io.BytesIO()
        figure.savefig(file, format="jpeg", bbox_inches="tight", pil_kwargs={"quality": 80})
        picture.value = file.getvalue()
        seconds.append(time.perf_counter() - start)

    redraw()
    for slider in sliders.values():
        slider.observe(redraw, "value")
        for index in quick([], [0, len(slider.options) - 1, slider.index]):
            slider.index = index
    box = ipywidgets.VBox([*sliders.values(), failure, picture])
    still = {"image/jpeg": base64.b64encode(picture.value).decode(), "text/plain": "A live figure"}
    display(box._repr_mimebundle_() | still, raw=True, metadata={"seconds": max(seconds)})
