"""What every lesson does first."""

import gc
import inspect
import os
from typing import Any

import matplotlib.pyplot as plt
import torch
from huggingface_hub import logging as hub_logging
from huggingface_hub.utils import disable_progress_bars
from IPython.display import Markdown
from matplotlib_inline.backend_inline import set_matplotlib_formats
from torch import Tensor

from stylelab.media.clips import read_frames
from stylelab.media.images import load_image
from stylelab.media.samples import sample
from stylelab.models.backbone import Backbone
from stylelab.models.loading import load_backbone
from stylelab.ops.resize import cover
from stylelab.options import PAPER, POCKET
from stylelab.runtime import brief_errors, pick_device

POCKET_SIZE = 192  # Small enough for sliders to keep up on a CPU.
QUICK_SIZE = 64  # For the tests, and the least that every lesson can work with.
LARGEST_SIZE = 1024
SIZE_STEP = 16  # Pixels a side of the pocket model's coarsest tokens.
QUICK_STEPS = 2


def quick(usual: Any, small: Any) -> Any:
    """`usual`, unless STYLELAB_QUICK is set: the tests run every cell, only smaller."""
    return small if os.environ.get("STYLELAB_QUICK", "0") not in ("", "0") else usual


def start(device: str = "auto") -> torch.device:
    """Choose the device, say which it is, and make the lesson repeatable."""
    plt.close(plt.figure())  # The inline backend resets the formats when it first draws.
    set_matplotlib_formats("jpeg", pil_kwargs={"quality": 80})
    plt.rcParams.update({"figure.dpi": 90, "axes.titlesize": 10, "axes.spines.top": False})
    plt.rcParams["axes.spines.right"] = False
    disable_progress_bars()  # They are widgets, and would be dead in a lesson that is reopened.
    hub_logging.set_verbosity_error()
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


def clip(name: str, size: int, device: torch.device, count: int, every: int = 1) -> Tensor:
    """Square crops of `count` frames of a bundled clip."""
    frames = list(read_frames(sample(name), size, count * every))[::every]
    return torch.stack([cover(frame, (size, size)) for frame in frames]).to(device)


@brief_errors()
def side(size: int | None, usual: int) -> int:
    """The side of a lesson's pictures: `size` or else `usual`, in whole tokens."""
    wanted = quick(usual, QUICK_SIZE) if size is None else size
    if not isinstance(wanted, int) or not QUICK_SIZE <= wanted <= LARGEST_SIZE:
        raise ValueError(f"`size` must be from {QUICK_SIZE} to {LARGEST_SIZE}, not {size!r}")
    chosen = SIZE_STEP * round(wanted / SIZE_STEP)
    print(f"Pictures of {chosen} px" + ("" if chosen == wanted else f", the nearest to {wanted}"))
    return chosen


def start_diffusion(
    model: str, device: str, size: int | None, usual: int = POCKET_SIZE
) -> tuple[Backbone, int]:
    """`start`, and also load the backbone and pick a side that suits it."""
    backbone = load_backbone(model, start(device))
    gc.unfreeze()  # What an earlier run left may go.
    gc.collect()
    gc.freeze()  # Or a sweep through all of diffusers' objects would now and then stall a slider.
    print("Backbone", backbone.name)
    return backbone, side(size, usual if backbone.family is POCKET else backbone.family.size)


def timesteps(backbone: Backbone, steps: int | None, usual: int) -> list[int]:
    """Of so many steps; or else `usual` ones on the pocket model, and the paper's on any other."""
    if steps is None:
        steps = quick(usual if backbone.family is POCKET else PAPER.steps, QUICK_STEPS)
    print(steps, "diffusion steps each way")
    return backbone.schedule.timesteps(steps)
