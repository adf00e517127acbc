"""`stylelab check`: prove that this machine, with this model, computes what it should."""

import platform
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stylelab import __version__
from stylelab.api.morph import morph
from stylelab.api.shuffle import shuffle
from stylelab.bench.metrics import psnr
from stylelab.media import sheets
from stylelab.media.files import check_output, writing
from stylelab.media.images import load_image, save_image
from stylelab.media.pixels import to_pil, to_tensor
from stylelab.media.samples import sample
from stylelab.models.backbone import Backbone
from stylelab.models.gram import gram, gram_distance
from stylelab.models.loading import load_backbone
from stylelab.models.pocket_vgg import pocket_vgg
from stylelab.ops.graphs import WARM_UP, has_graphs
from stylelab.ops.resize import cover
from stylelab.options import PAPER, POCKET, CheckOptions, Recipe
from stylelab.painting.passes import come_down, go_up
from stylelab.pixelshuffler.deform import deform
from stylelab.pixelshuffler.information import mutual_information
from stylelab.runtime import HOST, free_bytes, pick_device
from stylelab.soyo.ddim import Inversion

Finding = tuple[bool, str]  # Whether a check passed, and what it measured.

LIBRARIES = ("torch", "diffusers", "transformers", "av", "pillow")
CPU_SIZE, CPU_STEPS = 256, 10  # With no GPU. With one, the model's own size and the paper's steps.
AGREEMENT_STEPS = 4  # Few, since the CPU must take them too.
SMALL = 128  # The side of the pictures that are made on both the device and the CPU.
DEFORM_STEPS = 60  # Enough to pass from warming up to replaying.
POCKET_ROUND_TRIP, OTHER_ROUND_TRIP = 27, 20  # Decibels. A VAE alone loses much of the difference.
AGREEMENT = 30  # Decibels between a device's picture and the CPU's in float32.
REPLAY_GAP = 1 / 255  # The mean difference that rounding may make between a replay and a call.
NEARER = 0.95  # A part must bring the distance to the painting under this share of what it was.
NEARLY = 0.75  # Of the CPU's mutual information. Rounding sends searches down different paths.


def square(name: str, size: int) -> Tensor:
    return cover(load_image(sample(name)), (size, size))


def texture_distance(image: Tensor, painting: Tensor) -> float:
    """Gram distance by the pocket VGG, which needs no download."""
    network = pocket_vgg(HOST)
    ours, theirs = (map(gram, network.features(network(x))) for x in (image, painting))
    return float(gram_distance(list(ours), list(theirs)))


def stylised(backbone: Backbone, size: int, recipe: Recipe) -> Tensor:
    photo = go_up(backbone, square("coffee", size)[None], recipe)
    painting = go_up(backbone, square("starry_night", size)[None], recipe)
    return come_down(backbone, photo, [painting], torch.ones(1, 1, device=HOST), recipe)[0].cpu()


@dataclass
class Checks:
    backbone: Backbone
    size: int
    steps: int
    pictures: dict[str, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.photo = self.pictures["photo"] = square("coffee", self.size)
        self.painting = self.pictures["painting"] = square("starry_night", self.size)

    @cached_property
    def inversions(self) -> list[Inversion]:
        pair = torch.stack([self.photo, self.painting])
        return go_up(self.backbone, pair, Recipe(self.steps)).one_by_one()

    def sampled(self, name: str, injection: bool, adain: bool) -> Tensor:
        photo, painting = self.inversions
        recipe = Recipe(self.steps, injection=injection, adain=adain)
        only = torch.ones(1, 1, device=HOST)
        self.pictures[name] = come_down(self.backbone, photo, [painting], only, recipe)[0].cpu()
        return self.pictures[name]

    def round_trip(self) -> Finding:
        decibels = float(psnr(self.sampled("round trip", False, False), self.photo))
        least = POCKET_ROUND_TRIP if self.backbone.family is POCKET else OTHER_ROUND_TRIP
        return decibels >= least, f"{decibels:.1f} dB from the photo; at least {least} is needed"

    def nearer_the_painting(self, image: Tensor) -> Finding:
        before = texture_distance(self.pictures["round trip"], self.painting)
        after = texture_distance(image, self.painting)
        return after < NEARER * before, f"Gram distance goes from {before:.2f} to {after:.2f}"

    def injection(self) -> Finding:
        return self.nearer_the_painting(self.sampled("injection alone", True, False))

    def adain(self) -> Finding:
        return self.nearer_the_painting(self.sampled("AdaIN alone", False, True))

    def agreement(self) -> Finding:
        reference = load_backbone(self.backbone.name, HOST, "float32")
        if reference is self.backbone:
            return True, "this is the CPU in float32, so there is nothing to compare"
        recipe = Recipe(steps=AGREEMENT_STEPS)
        ours = self.pictures["on this device"] = stylised(self.backbone, SMALL, recipe)
        theirs = self.pictures["on the CPU"] = stylised(reference, SMALL, recipe)
        decibels = float(psnr(ours, theirs))
        return decibels >= AGREEMENT, f"{decibels:.1f} dB; at least {AGREEMENT} is needed"

    def graphs(self) -> Finding:
        """The same picture again and again: the first is computed, and the last replayed."""
        denoiser, device = self.backbone.denoiser, self.backbone.device
        if not has_graphs(device):
            return True, "only a CUDA card has them"
        denoiser.graphs.clear()
        how: dict[str, Any] = {
            "model": self.backbone.name,
            "device": device,
            "frames": 1,
            "progress": False,
        }
        photo, painting = square("coffee", SMALL), square("starry_night", SMALL)
        first, *_, last = (morph(photo, painting, **how).frames for _ in range(WARM_UP + 2))
        if failures := [graphed.failure for graphed in denoiser.graphs.values() if graphed.failure]:
            return (
                False,
                f"a capture failed: {failures[0].splitlines()[0]}",
            )
        if not any(graphed.capture for graphed in denoiser.graphs.values()):
            return True, "this card has no memory to spare for them"
        gap = float((first - last).abs().mean())
        return gap <= REPLAY_GAP, f"a replay differs by {255 * gap:.2f} levels of 255"

    def shuffling(self, name: str, method: Callable[[Tensor, Tensor], Tensor]) -> Finding:
        photo, painting = square("coffee", SMALL), square("starry_night", SMALL)
        device = self.backbone.device
        image = self.pictures[name] = method(photo.to(device), painting.to(device)).cpu()
        reference = image if device == HOST else method(photo, painting)
        start, ours, theirs = (mutual_information(photo, x) for x in (painting, image, reference))
        passed = bool(ours > start and ours >= NEARLY * theirs)
        return passed, f"mutual information from {start:.2f} to {ours:.2f}; the CPU's {theirs:.2f}"

    def patch(self) -> Finding:
        return self.shuffling("shuffle", lambda a, b: shuffle(a, b, device=a.device).image)

    def deform(self) -> Finding:
        def deformed(photo: Tensor, painting: Tensor) -> Tensor:
            [last] = deque(deform(photo, painting, steps=DEFORM_STEPS), maxlen=1)
            return last.image

        return self.shuffling("deform", deformed)

    def by_name(self) -> dict[str, Callable[[], Finding]]:
        return {
            "Round trip": self.round_trip,
            "Agreement with the CPU": self.agreement,
            "Graphs": self.graphs,
            "Injection": self.injection,
            "AdaIN": self.adain,
            "shuffle": self.patch,
            "deform": self.deform,
        }


def machine(device: torch.device) -> list[str]:
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    lines = [
        f"stylelab {__version__}, Python {platform.python_version()}, {libraries}",
        f"{platform.platform()}, {free_bytes(HOST) / 1e9:.1f} GB of memory free",
    ]
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
        return [*lines, f"Device: {name}, {free_bytes(device) / 1e9:.1f} GB free"]
    build = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    return [*lines, f"Device: {device}; this torch was built {build}"]


def outcome(check: Callable[[], Finding]) -> Finding:
    """An operation that a device lacks is a finding too, and must not stop the other checks."""
    try:
        return check()
    except Exception as error:
        first_line, *_ = str(error).splitlines() or [""]
        return False, f"{type(error).__name__}: {first_line}"


def save_sheet(pictures: dict[str, Tensor], path: Path) -> None:
    cells = [(name, to_pil(cover(x, (CPU_SIZE, CPU_SIZE)))) for name, x in pictures.items()]
    save_image(to_tensor(sheets.contact_sheet(cells)), path, force=True)


@torch.no_grad()
def run(chosen: CheckOptions, say: Callable[[str], object] = print) -> bool:
    """Whether every check passed. Each line of the report goes to `say` as it is known."""
    device = pick_device(chosen.device)
    report = check_output(Path(chosen.output, "report.txt"), [".txt"], force=True)
    sheet, lines = report.with_name("contact_sheet.jpg"), []

    def note(line: str) -> None:
        lines.append(line)
        say(line)

    for line in machine(device):
        note(line)
    backbone = load_backbone(chosen.model, device)
    size, steps = (CPU_SIZE, CPU_STEPS) if device == HOST else (backbone.family.size, PAPER.steps)
    note(f"Model: {backbone.name} in {backbone.prompt.dtype}, at {size} px and {steps} steps")
    checks, failures = Checks(backbone, size, steps), 0
    for name, check in checks.by_name().items():
        passed, measured = outcome(check)
        failures += not passed
        note(f"{'pass' if passed else 'FAIL'}  {name}: {measured}")
    note(f"{failures} of the checks failed." if failures else "Every check passed.")
    save_sheet(checks.pictures, sheet)
    with writing(report, force=True) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
    say(f"See {report} and {sheet}")
    return not failures
