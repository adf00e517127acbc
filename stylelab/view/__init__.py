"""Figures, explorers and exercises for the lessons. Nothing else imports matplotlib."""

from stylelab.view.diagrams import diagram, unet_diagram
from stylelab.view.exercises import Exercise
from stylelab.view.films import play
from stylelab.view.lesson import (
    clip,
    picture,
    quick,
    side,
    source,
    start,
    start_diffusion,
    timesteps,
)
from stylelab.view.plots import add_arrows, detail, field_colours, plot, scatter, show
from stylelab.view.widgets import explore

__all__ = [
    "Exercise",
    "add_arrows",
    "clip",
    "detail",
    "diagram",
    "explore",
    "field_colours",
    "picture",
    "play",
    "plot",
    "quick",
    "scatter",
    "show",
    "side",
    "source",
    "start",
    "start_diffusion",
    "timesteps",
    "unet_diagram",
]
