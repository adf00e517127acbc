"""Distil VGG16 and LPIPS-VGG into the pocket VGG.

python -m tools.distil IMAGES OUT.safetensors [STEPS]
"""

import sys
from pathlib import Path
from random import Random

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor
from tqdm import trange

from stylelab.models.features import GRAM_LAYERS, lpips_network, vgg_features
from stylelab.models.gram import gram, gram_distance
from stylelab.models.pocket import STAGES, PocketVgg
from stylelab.ops.resize import local_mean
from stylelab.runtime import mixed_precision, pick_device
from stylelab.shuffling.colours import recolour
from tools.training.bank import Bank, Role, pictures_in
from tools.training.muon import Muon

SIDE, PAIRS, STEPS = 64, 4, 9000
LAYERS = GRAM_LAYERS[:3]
PICTURES = Role({"photo": 2 / 3, "generated": 1 / 3}, zoom=(1, 3), wildness=0.4, turned=0.5)
BASIS_VIEWS = 256  # From which the principal components of VGG16's features are found.


def restyled(photo: Tensor, painting: Tensor, rng: Random) -> Tensor:
    """A crude stylisation: the painting's palette, and some of its grain."""
    grain = painting - local_mean(painting, rng.choice((3, 7, 15)))
    return (recolour(photo, painting) + rng.random() * grain).clamp(0, 1)


def neighbours(bank: Bank, rng: Random) -> Tensor:
    """Two frames of a morph, or a picture and a step away from it."""
    photo, *paintings = bank.views(PICTURES, 3, SIDE, rng)
    first, last = (restyled(photo, painting, rng) for painting in paintings)
    step = 0.08 * 12 ** rng.random()
    if rng.random() < 0.3:  # What a gradient step would exploit, if the student were blind to it.
        last = (last + 0.3 * rng.random() ** 2 * local_mean(torch.randn_like(last), 3)).clamp(0, 1)
    if rng.random() < 0.4:
        return torch.stack([photo, photo.lerp(last, step)])
    alpha = rng.uniform(0, 1 - step)
    return torch.stack([first.lerp(last, alpha), first.lerp(last, alpha + step)])


def log_distances(squared: Tensor) -> Tensor:
    return (F.avg_pool2d(squared, 4) + 1e-5).log()


def relative_error(ours: Tensor, wanted: Tensor) -> Tensor:
    """Relative to each picture's own energy, so that faint ones count too."""
    error, energy = (x.float().square().mean((1, 2, 3)) for x in (ours - wanted, wanted))
    return (error / (energy + 0.1)).mean()


class Student(PocketVgg):
    """With heads that imitate the principal components of VGG16's features."""

    def __init__(self) -> None:
        super().__init__()
        self.components = torch.nn.ModuleList(torch.nn.Conv2d(w[-1], w[-1], 1) for w in STAGES)

    def features(self, hidden: list[Tensor]) -> list[Tensor]:
        return [head(x) for head, x in zip(self.components, hidden, strict=True)]


def distil(photos: list[Path], output: Path, steps: int) -> None:
    rng, device = Random(0), pick_device()
    torch.manual_seed(0)
    bank = Bank(photos, [], generated=len(photos) // 2 + 1, device=torch.device("cpu"))
    metric, student = (
        lpips_network("vgg", device),
        Student().to(device, memory_format=torch.channels_last),
    )
    seen = vgg_features(bank.views(PICTURES, BASIS_VIEWS, SIDE, rng).to(device), LAYERS)
    bases = []
    for features, widths in zip(seen, STAGES, strict=True):
        energy, vectors = torch.linalg.eigh(gram(features).mean(0))
        bases.append(vectors.T[-widths[-1] :, :, None, None] / energy[-widths[-1] :].mean().sqrt())
    kernels = [w for w in student.stages.parameters() if w.ndim == 4]
    for kernel in kernels:
        torch.nn.init.kaiming_normal_(kernel)
    optimisers = [
        Muon(kernels, weight_decay=0.02),
        torch.optim.Adam([w for w in student.parameters() if not any(w is k for k in kernels)]),
    ]
    for step in (bar := trange(steps, mininterval=20)):
        batch = torch.cat([neighbours(bank, rng) for _ in range(PAIRS)]).to(device)
        with mixed_precision(device):
            teacher, hidden = vgg_features(batch, LAYERS), student(batch)
            wanted = [F.conv2d(x, basis) for x, basis in zip(teacher, bases, strict=True)]
            ours = student.features(hidden)
            texture = gram_distance([*map(gram, ours)], [*map(gram, wanted)]).square().mean()
        errors = [*map(relative_error, ours, wanted)]
        unit, place = F.normalize(teacher[-1].float()), student.places([hidden[-1].float()])
        theirs = metric.lins[2]((unit[::2] - unit[1::2]).square())
        mine = (place[::2] - place[1::2]).square().sum(1, keepdim=True)
        miss = F.mse_loss(log_distances(mine), log_distances(theirs))
        student.zero_grad()
        (0.3 * errors[0] + errors[1] + 2 * errors[2] + texture + 0.3 * miss).backward()
        torch.nn.utils.clip_grad_norm_(student.parameters(), 1)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 3e-3 * min(
                (step + 1) / 50, 1.3 * (1 - step / steps), 1
            )
            optimiser.step()
        bar.set_postfix_str(
            " ".join(f"{x.item():.2f}" for x in (*errors, texture, miss)), refresh=False
        )
        if (step + 1) % 250 == 0 or step + 1 == steps:
            save_file({k: v.half().contiguous() for k, v in student.state_dict().items()}, output)


if __name__ == "__main__":
    folder, output, *steps = sys.argv[1:]
    distil(pictures_in(Path(folder)), Path(output), int(*steps or [STEPS]))
