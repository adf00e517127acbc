"""The pictures that training draws from, and how often it draws each kind for each purpose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import torch
from torch import Tensor
from tqdm.auto import tqdm

from stylelab.media.clips import picture_files
from stylelab.media.images import image_shape, load_image
from stylelab.media.pixels import to_levels, to_pil, to_tensor
from stylelab.ops.resize import resize
from tools.training.marks import generated_style
from tools.training.views import greyscale, random_crop, recoloured

WHOLE = 384  # The shorter side at which a picture is kept.
CLOSE_UP = 640  # A painting is also kept at up to this size, at which its brushwork shows.
BUSYNESS_LIMITS = (1, 7)  # The busiest paintings are drawn seven times as often as the calmest.


@dataclass(frozen=True)
class Role:
    """How pictures are drawn for one purpose."""

    shares: dict[str, float]  # By kind of picture.
    zoom: tuple[float, float]  # Pixels of the picture to one pixel of the view.
    wildness: float  # How often the colours are changed beyond recognition.
    turned: float = 0  # The share of views that lie on their side.
    prefers_busy: bool = False


CONTENT = Role({"photo": 0.85, "painting": 0.15}, zoom=(0.95, 1.6), wildness=0.05)
DENOISED = Role(
    {"photo": 0.47, "painting": 0.3, "close-up": 0.08, "generated": 0.15},
    zoom=(1, 1.85),
    wildness=0.03,
)
STYLE = Role(
    {"photo": 0.16, "painting": 0.16, "close-up": 0.24, "generated": 0.44},
    zoom=(0.85, 1.5),
    wildness=0.35,
    turned=0.3,
    prefers_busy=True,
)
# Fine-tuning is mostly on the user's paintings. The generated ones keep other styles in practice.
OWN_STYLE = replace(STYLE, shares={"painting": 0.4, "close-up": 0.3, "generated": 0.3})


def pictures_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder}: not a folder; give a folder of images")
    paths = picture_files(folder)
    if not paths:
        raise ValueError(f"{folder}: holds no images to train on")
    return paths


def read_close_up(path: Path) -> Tensor:
    size = min(max(min(image_shape(path)), WHOLE), CLOSE_UP)
    return to_levels(load_image(path, size))


def busyness(picture: Tensor) -> float:
    """The mean difference between neighbouring pixels, in grey levels."""
    return greyscale(picture.float()).diff().abs().mean().clamp(*BUSYNESS_LIMITS).item()


class Bank:
    """Photos, paintings, and so many generated styles, each of which is drawn on first use."""

    def __init__(
        self,
        photos: Sequence[Path],
        paintings: Sequence[Path],
        generated: int,
        device: torch.device,
    ) -> None:
        paths = tqdm(sorted({*photos, *paintings}), "Reading", leave=False, delay=2)
        whole = {path: to_levels(load_image(path, WHOLE)) for path in paths}
        self.pictures = {
            "photo": [whole[path] for path in photos],
            "painting": [whole[path] for path in paintings],
            "close-up": [read_close_up(path) for path in paintings],
        }
        self.busyness = {
            kind: [busyness(picture) for picture in self.pictures[kind]]
            for kind in ("painting", "close-up")
        }
        self.generated: list[Tensor | None] = [None] * generated
        self.device = device

    def generate(self, index: int) -> Tensor:
        if (picture := self.generated[index]) is None:
            subject = Random(index).choice(self.pictures["photo"] + self.pictures["painting"])
            picture = to_levels(to_tensor(generated_style(to_pil(subject / 255), seed=index)))
            self.generated[index] = picture
        return picture

    def pick(self, role: Role, rng: Random) -> Tensor:
        [kind] = rng.choices(list(role.shares), list(role.shares.values()))
        if kind == "generated":
            return self.generate(rng.randrange(len(self.generated)))
        odds = self.busyness.get(kind) if role.prefers_busy else None
        [picture] = rng.choices(self.pictures[kind], odds)
        return picture

    def view(self, role: Role, size: int, rng: Random) -> Tensor:
        """A random square of a random picture, (3, size, size), on the device."""
        crop = random_crop(self.pick(role, rng), round(size * rng.uniform(*role.zoom)), rng)
        if rng.random() < role.turned:
            crop = crop.mT
        image = resize(crop.to(self.device) / 255, (size, size))
        return recoloured(image, role.wildness, rng)

    def views(self, role: Role, count: int, size: int, rng: Random) -> Tensor:
        return torch.stack([self.view(role, size, rng) for _ in range(count)])
