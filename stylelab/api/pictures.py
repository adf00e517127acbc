"""Read one photo and one painting, and paint the one with the other."""

from dataclasses import dataclass

from torch import Tensor

from stylelab.api.result import Picture
from stylelab.media import images
from stylelab.media.images import ImageSource
from stylelab.media.masks import load_mask
from stylelab.media.pixels import composite, on_white, without_holes
from stylelab.models.loading import load_backbone
from stylelab.ops.resize import area_of, scaled
from stylelab.options import PaintOptions
from stylelab.painting.bars import picture_in
from stylelab.painting.coats import Easel, Style
from stylelab.painting.faces import find_faces
from stylelab.painting.finish import at_strength
from stylelab.painting.painter import Painter
from stylelab.runtime import console, require_memory

BYTES_PER_PIXEL = 110  # Of memory, for the full-size copies that painting a photo makes.
PAINTING_SIZE = 512  # The shorter side at which a painting is read: enough for the largest canvas.


@dataclass(frozen=True, repr=False)
class PaintResult(Picture):
    image: Tensor
    alpha: Tensor | None = None
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Photo:
    pixels: Tensor  # With a fourth channel if it is partly transparent.
    mask: Tensor | None


def read_photo(source: ImageSource, chosen: PaintOptions) -> Photo:
    shape = scaled(images.image_shape(source), chosen.size)
    require_memory(BYTES_PER_PIXEL * area_of(shape))
    mask = None if chosen.mask is None else load_mask(chosen.mask, shape).cpu()
    return Photo(images.read_image(source, chosen.size).cpu(), mask)


def read_painting(source: ImageSource) -> Tensor:
    return images.load_style(source, PAINTING_SIZE).cpu()


def set_up(chosen: PaintOptions) -> Easel:
    backbone = load_backbone(chosen.model, chosen.device, chosen.precision)
    if chosen.progress:
        print(f"painting with model {backbone.name} on {backbone.device}", file=console())
    return Easel(backbone, chosen.recipe(backbone.family))


def paint_photo(
    easel: Easel, photo: Photo, style: Style, seed: int, inputs: tuple[str, ...]
) -> PaintResult:
    box = picture_in(on_white(photo.pixels))
    image = without_holes(box.crop(photo.pixels)).to(easel.backbone.device)
    faces = find_faces(image, easel.brush.profiles)
    painter = Painter(easel, image[None], [style], image.new_ones(1, 1), faces, seed)
    painted = at_strength(painter.paint(in_full=True)[0], image, easel.recipe.strength)
    painted = box.paste(painted.cpu(), photo.pixels[:3])
    alpha = photo.pixels[3] if len(photo.pixels) == 4 else None
    return PaintResult(composite(painted, photo.pixels[:3], photo.mask), alpha, inputs)
