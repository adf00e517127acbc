"""`stylelab demo`: three paintings and a film, from the bundled samples."""

from pathlib import Path

from stylelab.api.morph import morph
from stylelab.api.paint import paint
from stylelab.media.samples import sample

PICTURES = {  # A photo and a painting for each.
    "portrait.png": ("astronaut", "starry_night"),
    "landscape.png": ("pagoda", "chrysanthemums"),
    "print.png": ("cameraman", "woodcut"),
}
FILM = ("bunny", "starry_night", "cafe_terrace")
FRAMES = 28


def run(folder: Path) -> list[Path]:
    for name, (photo, painting) in PICTURES.items():
        paint(sample(photo), sample(painting), folder / name, force=True, progress=False)
    clip, *styles = map(sample, FILM)
    morph(clip, styles, folder / "morph.mp4", frames=FRAMES, force=True)
    return [folder / name for name in (*PICTURES, "morph.mp4")]
