"""What every lesson does first."""

import gc
import inspect
import os
from typing import TypeVar

import matplotlib.pyplot as plt
import torch
from IPython.display import Markdown
from matplotlib_inline.backend_inline import set_matplotlib_formats
from torch import Tensor

from stylelab.media.images import load_image
from stylelab.media.samples import sample
from stylelab.models.backbone import Backbone
from stylelab.models.loading import load_backbone
from stylelab.ops.resize import cover
from stylelab.options import POCKET
from stylelab.runtime import pick_device

T = TypeVar("T")

POCKET_SIZE = 192  # Small enough for sliders to keep up on a CPU.
QUICK_SIZE = 64  # For the tests.


def quick(usual: T, small: T) -> T:
    """`usual`, unless STYLELAB_QUICK is set: the tests run every cell, only smaller."""
    return small if os.environ.get("STYLELAB_QUICK", "0") not in ("", "0") else usual


def start(device: str = "auto") -> torch.device:
    """Choose the device, say which it is, and make the lesson repeatable."""
    plt.close(plt.figure())  # The inline backend resets the formats when it first draws.
    set_matplotlib_formats("jpeg", pil_kwargs={"quality": 80})
    plt.rcParams.update({"figure.dpi": 90, "axes.titlesize": 10, "axes.spines.top": False})
    plt.rcParams["axes.spines.right"] = False
    torch.manual_seed(0)
    chosen = pick_device(device)
    print("Running on", chosen)
    return chosen


def source(*functions: object) -> Markdown:
    """The library's own code, to read beside the lesson's."""
    code = "\n\n".join(inspect.getsource(function) for function in functions)  # type: ignore[arg-type]
    return Markdown(f"```python\n{code}```")


def picture(name: str, size: int, device: torch.device) -> Tensor:
    """A square crop of a bundled sample."""
    return cover(load_image(sample(name)), (size, size)).to(device)


def start_diffusion(model: str, device: str, size: int | None) -> tuple[Backbone, int]:
    """`start`, and also load the backbone and pick a size that suits it."""
    backbone = load_backbone(model, start(device))
    usual = POCKET_SIZE if backbone.family is POCKET else backbone.family.size
    size = size or quick(usual, QUICK_SIZE)
    gc.freeze()  # Or a sweep through all of diffusers' objects would now and then stall a slider.
    print(f"Backbone {backbone.name}, {size} px")
    return backbone, size
