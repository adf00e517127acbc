"""The commands run the papers' own code, so an edit to it shows in all of them."""

import pytest
import torch

import stylelab
from stylelab.bench.context import Context
from stylelab.bench.rows import MORPH_ROWS
from stylelab.models.hooks import own_frame
from stylelab.soyo import adain, asdm, attention, pipeline

STYLISE = pipeline.stylise
EDITS = {
    "stylise": (pipeline, lambda *given, **how: 1 - STYLISE(*given, **how)),
    "injection": (attention, lambda *_, **__: own_frame),
    "dual_adain": (adain, lambda z, *_: z),
}


def paint(photo, styles):
    return stylelab.paint(photo, styles[0], brush="fine", progress=False).image


def morph(photo, styles, **how):
    return stylelab.morph(photo, styles, frames=3, progress=False, **how).frames


def paper_preset(photo, styles):
    return morph(photo, styles, preset="paper", steps=2, model="pocket")


def soyo_row(photo, styles):
    context = Context({"model": "pocket", "steps": 2, "seed": 0}, torch.device("cpu"))
    return MORPH_ROWS["soyo"](context, photo.expand(3, -1, -1, -1), styles)


@pytest.fixture
def inputs(picture):
    return picture("cat", 32), torch.stack([picture(name, 32) for name in ("mosaic", "red_burst")])


@pytest.mark.parametrize("command", [paint, morph, paper_preset, soyo_row])
def test_an_edit_to_soyo_changes_every_command(command, inputs, monkeypatch):
    before = command(*inputs)
    for name, (module, edited) in EDITS.items():
        with monkeypatch.context() as patch:
            patch.setattr(module, name, edited)
            assert (command(*inputs) - before).abs().mean() > 1 / 255, name


@pytest.mark.parametrize("command", [paper_preset, soyo_row])
def test_an_edit_to_asdm_changes_the_pacing(command, inputs, monkeypatch):
    before = command(*inputs)
    monkeypatch.setattr(asdm, "asdm_curve", lambda *_: [0, 0, 1])
    changed = (command(*inputs) - before).abs().mean((1, 2, 3))
    assert changed[1] > 5 * changed[[0, 2]].max()
