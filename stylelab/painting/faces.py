"""Find faces, where a stroke that would pass in a sky reads as a scar."""

from functools import cache
from pathlib import Path

import cv2
import torch
from torch import Tensor

from stylelab.ops.resize import resize, shape_of, with_area

SEARCHED = 224**2  # Pixels. A face under 20 of them wide is missed, and is too small to scar.
SIZE_STEP = 1.12  # From one size of face that is tried to the next.
VOTES = 2  # Few, since a false face costs only some boldness.
STEEPNESS = 3  # The higher, the more abruptly the oval ends.
HALF_WIDTH, HALF_HEIGHT = 0.52, 0.66  # Of the oval, as shares of the detector's square.


@cache
def detector(view: str) -> cv2.CascadeClassifier:
    """Viola and Jones's detector, with one of the cascades that OpenCV ships."""
    path = Path(cv2.__file__).with_name("data") / f"haarcascade_{view}.xml"
    # OpenCV cannot open a path with accents on Windows, so Python reads the file.
    storage = cv2.FileStorage(path.read_text("utf-8"), cv2.FILE_STORAGE_MEMORY)
    classifier = cv2.CascadeClassifier()
    classifier.read(storage.getFirstTopLevelNode())
    return classifier


def ovals(grey: Tensor, view: str) -> Tensor:
    boxes = detector(view).detectMultiScale((grey * 255).byte().numpy(), SIZE_STEP, VOTES)
    rows, columns = (torch.arange(side, device="cpu") for side in grey.shape)
    faces = torch.zeros_like(grey)
    for left, top, width, height in boxes:
        across = (columns - (left + width / 2)) / (HALF_WIDTH * width)
        down = (rows[:, None] - (top + height / 2)) / (HALF_HEIGHT * height)
        oval = (-((across**2 + down**2) ** STEEPNESS)).exp()
        faces = faces.maximum(oval)
    return faces


def find_faces(photo: Tensor) -> Tensor:
    """A small map, (1, h, w), that is 1 on each face and falls softly to 0 around it."""
    grey = resize(photo, with_area(shape_of(photo), SEARCHED), "bilinear").mean(0).cpu()
    faces = ovals(grey, "frontalface_alt2").maximum(ovals(grey, "profileface"))
    other_way = ovals(grey.flip(1), "profileface").flip(1)  # That cascade knows one direction.
    return faces.maximum(other_way)[None]


def on_faces(faces: Tensor | None, share: float, images: Tensor) -> Tensor | float:
    """A map of the images' size that is `share` on a face, and 1 elsewhere."""
    if faces is None:
        return 1.0
    return 1 - (1 - share) * resize(faces.to(images), shape_of(images), "bilinear")
