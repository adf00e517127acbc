"""`stylelab demo`: one photo, one clip and a contact sheet, from the bundled samples."""

from pathlib import Path

import torch
from torch import Tensor

from stylelab.media.files import check_output
from stylelab.media.images import load_image, save_image
from stylelab.media.pixels import cover
from stylelab.media.samples import sample
from stylelab.pixelshuffler.api import shuffle
from stylelab.soyo.api import morph

WIDTH = 1440


def row(images: list[Tensor], aspect: float) -> Tensor:
    width = WIDTH // len(images)
    return torch.cat([cover(image, (round(width / aspect), width)) for image in images], dim=2)


def run(folder: Path) -> list[Path]:
    names = ("photo.png", "morph.mp4", "contact_sheet.jpg")
    photo, video, sheet = (check_output(folder / n, [Path(n).suffix], force=True) for n in names)
    coffee, night, terrace = (
        load_image(sample(n)) for n in ("coffee", "starry_night", "cafe_terrace")
    )
    painted = shuffle(coffee, terrace, photo, strength=0.6, force=True)
    clip = morph(sample("bunny"), [night, terrace], video, model="pocket", frames=48, force=True)
    strip = [night, *clip.frames[[0, 16, 31, 47]], terrace]
    rows = [row([coffee, terrace, painted.image], 1.5), row(strip[:3], 1.8), row(strip[3:], 1.8)]
    return [photo, video, save_image(torch.cat(rows, dim=1), sheet, force=True)]
