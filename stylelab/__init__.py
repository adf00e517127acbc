"""Training-free style transfer: `paint` and `shuffle` stylise a photo, and `morph` a video.

The names below are imported on first use, so that `import stylelab` does not wait for torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

HOMES = {
    "paint": "api.paint",
    "shuffle": "api.shuffle",
    "deform": "pixelshuffler.deform",
    "mutual_information": "pixelshuffler.information",
    "warp": "ops.warp",
    "morph": "api.morph",
    "load_backbone": "models.loading",
    "load_image": "media.images",
    "save_image": "media.images",
    "read_frames": "media.clips",
    "sample": "media.samples",
    "samples": "media.samples",
}
__all__ = list(HOMES)


def __getattr__(name: str) -> Any:
    if name not in HOMES:
        raise AttributeError(f"module 'stylelab' has no attribute {name!r}")
    return getattr(import_module(f"stylelab.{HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
