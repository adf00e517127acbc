"""`stylelab check`: prove that this machine, with this model, computes what it should."""

import platform
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from importlib.metadata import version
from math import inf
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import torch
from torch import Tensor

from stylelab import __version__
from stylelab.api.shuffle import shuffle
from stylelab.bench.metrics import psnr
from stylelab.bench.records import environment
from stylelab.limits import free_bytes
from stylelab.media import images, sheets
from stylelab.media.files import check_output, writing
from stylelab.media.pixels import to_pil, to_tensor
from stylelab.media.samples import sample
from stylelab.models.backbone import Backbone
from stylelab.models.gram import gram, gram_distance
from stylelab.models.loading import load_backbone
from stylelab.models.pocket import pocket_vgg
from stylelab.ops.graphs import has_graphs
from stylelab.ops.resize import cover
from stylelab.options import PAPER, POCKET, CheckOptions
from stylelab.pixelshuffler.information import mutual_information
from stylelab.runtime import HOST, pick_device
from stylelab.soyo.ddim import invert
from stylelab.soyo.pipeline import stylise

Finding = tuple[bool | None, str]  # Whether a check passed, or None if it cannot run here; and why.
VERDICTS = {True: "pass", False: "FAIL", None: "skipped"}

LIBRARIES = ("torch", "diffusers", "transformers", "imageio-ffmpeg", "pillow")
CPU_SIZE, CPU_STEPS = 256, 10  # With no GPU. With one, the model's own size and the paper's steps.
SMALL, FEW_STEPS = 128, 4  # For the pictures that are made on both the device and the CPU.
DEFORM_STEPS = 60  # Enough to pass from warming up to replaying a graph.
POCKET_ROUND_TRIP, OTHER_ROUND_TRIP = 27, 20  # Decibels. A VAE alone loses much of the difference.
AGREEMENT = 30  # Decibels between a device's picture and the CPU's in float32.
NEARER = 0.95  # A part must bring the distance to the painting under this share of what it was.
NEARLY = 0.75  # Of another run's mutual information. Rounding sends searches different ways.


def samples(size: int) -> Tensor:
    pair = (images.load_image(sample(name)) for name in ("coffee", "starry_night"))
    return torch.stack([cover(image, (size, size)) for image in pair])


def sampler(backbone: Backbone, pair: Tensor, steps: int) -> Callable[..., Tensor]:
    """`stylise`, bound to an inverted photo and painting."""
    photo, painting = invert(backbone, pair, backbone.schedule.timesteps(steps)).one_by_one()
    return partial(stylise, backbone, photo, [painting], torch.ones(1, 1, device=HOST))


def own_loss(image: Tensor, content: Tensor, style: Tensor) -> Tensor:
    """The same as "mi", but `deform` never puts a caller's function in a graph."""
    return -mutual_information(content, image)


class Checks:
    def __init__(self, backbone: Backbone, size: int, steps: int) -> None:
        self.backbone, self.pair, self.steps = backbone, samples(size), steps
        self.pictures = {"photo": self.pair[0], "painting": self.pair[1]}

    @cached_property
    def stylise(self) -> Callable[..., Tensor]:
        return sampler(self.backbone, self.pair, self.steps)

    def round_trip(self) -> Finding:
        back = self.pictures["round trip"] = self.stylise(layers=0, adain_until=inf)[0].cpu()
        decibels = float(psnr(back, self.pair[0]))
        least = POCKET_ROUND_TRIP if self.backbone.family is POCKET else OTHER_ROUND_TRIP
        return decibels >= least, f"{decibels:.1f} dB from the photo; at least {least} is needed"

    def alone(self, name: str, **without: Any) -> Finding:
        """Whether one part of SOYO lowers the Gram distance, by the pocket VGG."""
        image = self.pictures[f"{name} alone"] = self.stylise(**without)[0].cpu()
        batch = torch.stack([self.pictures["round trip"], image, self.pair[1]])
        grams = [gram(features) for features in pocket_vgg(HOST)(batch)]
        before, after, _ = gram_distance(grams, [layer[-1] for layer in grams]).tolist()
        return after < NEARER * before, f"Gram distance goes from {before:.2f} to {after:.2f}"

    def agreement(self) -> Finding:
        reference = load_backbone(self.backbone.name, HOST, "float32")
        if reference is self.backbone:
            return None, "this is the CPU in float32, so there is nothing to compare"
        for name, backbone in ("on this device", self.backbone), ("on the CPU", reference):
            self.pictures[name] = sampler(backbone, samples(SMALL), FEW_STEPS)()[0].cpu()
        decibels = float(psnr(self.pictures["on this device"], self.pictures["on the CPU"]))
        return decibels >= AGREEMENT, f"{decibels:.1f} dB; at least {AGREEMENT} is needed"

    def shuffled(self, name: str, device: torch.device, **how: Any) -> float:
        """The mutual information that `shuffle` reaches there."""
        photo, painting = samples(SMALL)
        self.pictures[name] = shuffle(photo, painting, device=device, progress=False, **how).image
        return float(mutual_information(photo, self.pictures[name]))

    def shuffling(self, name: str, **how: Any) -> Finding:
        start = float(mutual_information(*samples(SMALL)))
        ours = self.shuffled(name, self.backbone.device, **how)
        measured = f"mutual information goes from {start:.2f} to {ours:.2f}"
        if self.backbone.device == HOST:
            return ours > start, measured
        theirs = self.shuffled(f"{name} on the CPU", HOST, **how)
        return ours > start and ours >= NEARLY * theirs, f"{measured}; on the CPU, to {theirs:.2f}"

    def graph(self, **how: Any) -> Finding:
        device = self.backbone.device
        if not has_graphs(device):
            return None, "only a CUDA card replays graphs"
        with catch_warnings(action="error", category=RuntimeWarning):  # A capture that failed.
            ours = self.shuffled("deform as a graph", device, **how)
        theirs = self.shuffled("deform with no graph", device, loss=own_loss, **how)
        measured = f"mutual information reaches {ours:.2f}, and {theirs:.2f} with no graph"
        return ours >= NEARLY * theirs, measured

    def by_name(self) -> dict[str, Callable[[], Finding]]:
        deforming = {"method": "deform", "steps": DEFORM_STEPS}
        return {
            "Round trip": self.round_trip,
            "Agreement with the CPU": self.agreement,
            "Injection": partial(self.alone, "injection", adain_until=inf),
            "AdaIN": partial(self.alone, "AdaIN", layers=0),
            "shuffle": partial(self.shuffling, "shuffle"),
            "deform": partial(self.shuffling, "deform", **deforming),
            "deform as a graph": partial(self.graph, **deforming),
        }


def machine(device: torch.device) -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    software = f"stylelab {__version__}, Python {platform.python_version()}, {libraries}"
    system = f"{platform.platform()}, {free_bytes(HOST) / 1e9:.1f} GB of memory free"
    hardware = f"{environment(device)['hardware']}, {free_bytes(device) / 1e9:.1f} GB free"
    return f"{software}\n{system}\nDevice: {hardware}; torch's CUDA is {torch.version.cuda}"


@torch.no_grad()
def run(chosen: CheckOptions) -> bool:
    """Print and save a report, and say whether no check failed."""
    device = pick_device(chosen.device)
    report = check_output(Path(chosen.output, "report.txt"), [".txt"], force=True)
    sheet, lines = report.with_name("contact_sheet.jpg"), []

    def note(line: str) -> None:
        lines.append(line)
        print(line)

    note(machine(device))
    backbone = load_backbone(chosen.model, device)
    size, steps = (CPU_SIZE, CPU_STEPS) if device == HOST else (backbone.family.size, PAPER.steps)
    note(f"Model: {backbone.name} in {backbone.prompt.dtype}, at {size} px and {steps} steps")
    checks, count = Checks(backbone, size, steps), Counter[bool | None]()
    for name, check in checks.by_name().items():
        try:
            passed, measured = check()
        except Exception as error:  # An operation that a device lacks is a finding too.
            passed, measured = False, f"{type(error).__name__}: {error}".splitlines()[0]
        count[passed] += 1
        note(f"{VERDICTS[passed]:7}  {name}: {measured}")
    note(f"{count[True]} passed, {count[False]} failed and {count[None]} skipped.")
    cells = [(name, to_pil(cover(x, (CPU_SIZE, CPU_SIZE)))) for name, x in checks.pictures.items()]
    images.save_image(to_tensor(sheets.contact_sheet(cells)), sheet, force=True)
    with writing(report, force=True) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(f"See {report} and {sheet}")
    return not count[False]
