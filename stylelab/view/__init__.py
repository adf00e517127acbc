"""Figures, explorers and exercises for the lessons. Nothing else imports matplotlib."""

from .exercises import Exercise
from .lesson import clip, picture, quick, side, source, start, start_diffusion, timesteps
from .plots import add_arrows, compare, detail, diagram, field_colours, play, plot, scatter, show
from .widgets import explore
