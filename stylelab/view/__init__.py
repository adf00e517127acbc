"""Figures and widgets for the lessons. Nothing else in stylelab imports matplotlib."""

from stylelab.view.lesson import picture, quick, source, start, start_diffusion
from stylelab.view.plots import diagram, field_colours, plot, show
from stylelab.view.widgets import explore

__all__ = [
    "diagram",
    "explore",
    "field_colours",
    "picture",
    "plot",
    "quick",
    "show",
    "source",
    "start",
    "start_diffusion",
]
