"""Every command, as a user with a card would first run it."""

import pytest
import torch

import stylelab
from stylelab import check, demo
from stylelab.bench import metrics
from stylelab.cli import app, main
from stylelab.options import BRUSHES, PAPER, POCKET, STABLE_DIFFUSION, Brush
from stylelab.painting import pyramid

pytestmark = pytest.mark.usefixtures("card", "small")

CLIP = "morph {bunny} {mosaic} {woodcut} -o x.mp4 --size 40 --frames 5"
COMMANDS = [
    "paint {astronaut} {mosaic} -o x.png --size 96",
    "paint {astronaut} {mosaic} {ink_sketch} -o x/ --size 96 --brush broad --keep-colours",
    "paint {cat} {mosaic} {ink_sketch} -o x.png --size 64 --mix 0.3 {cat} --match-colours 1",
    "paint {cat} {mosaic} -o x.png --size 64 --mask {cat} --strength 0.1 --precision float32",
    "paint {cat} {ink_sketch} -o x.jpg --size 1500 --brush fine",
    "shuffle {cat} {mosaic} -o x.png --size 48 --mask {cat}",
    "shuffle {cat} {mosaic} -o x.png --size 48 --method sort --loss mi+lpips --steps 2",
    "shuffle {cat} {mosaic} -o x.png --size 48 --loss mi+style --steps 2",
    "shuffle {cat} {mosaic} -o x.png --size 48 --method deform --steps 5",
    CLIP,
    CLIP + " --pacing asdm --no-steady --mask {bunny}",
    CLIP + " --preset paper --model pocket --steps 3 --window 2",
    CLIP + " --model {sd} --steps 2",
    "morph {astronaut} {mosaic} {ink_sketch} -o x.gif --size 64 --frames 3",
    "bench shuffle --size 32 --steps 2 --subset 1 -o x",
    "bench morph --size 32 --steps 2 --frames 3 -o x --methods soyo,styleid,crossfade,ours",
    "check -o x",
    "demo -o x",
]


@pytest.fixture
def small(monkeypatch):
    """The same code, on fewer pixels."""
    for name, brush in BRUSHES.items():
        sides = tuple(side // 8 for side in brush.sides)
        monkeypatch.setitem(BRUSHES, name, Brush(**vars(brush) | {"sides": sides}))
    for family in (POCKET, STABLE_DIFFUSION):
        monkeypatch.setitem(vars(family), "size", 64)
    monkeypatch.setitem(vars(PAPER), "steps", 10)
    sizes = {
        pyramid: {"FULL": 64, "SMALL": 32, "DETAIL": 96},
        check: {"SMALL": 48, "DEFORM_STEPS": 10},
        metrics: {"MARKS_SHAPE": (28, 28), "EMBEDDER_SHAPE": (28, 28)},
        demo: {"FRAMES": 3},
    }
    for module, values in sizes.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)


def test_no_command_is_left_out():
    known = {command.callback.__name__ for command in app.registered_commands}
    assert {command.split()[0] for command in COMMANDS} == known
    assert torch.ones(1, device="cuda").is_cuda


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_runs(command, tiny_sd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = [word.format(sd=tiny_sd, **stylelab.samples()) for word in command.split()]
    assert main(words) == 0 and list(tmp_path.glob("x*"))
