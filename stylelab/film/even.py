"""Even pacing: measure how far the look travels as alpha rises, and then travel steadily."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from scipy.interpolate import PchipInterpolator
from torch import Tensor

from stylelab.models.pocket_vgg import pocket_vgg, squared_distance

ROUGH, CLOSE = 5, 9  # Frames in the two looks that even pacing takes. They share their ends.


PROBES, PROBE_STEPS = ROUGH + CLOSE - 2, 10


SCALES = (1, 2, 4)  # Shrinking a frame shows a shallow network what a deep one would see.


def visible_change(frames: Tensor) -> np.ndarray:
    """How far the look travels from each frame to the next, by the pocket VGG."""
    network = pocket_vgg(frames.device)

    def squared_steps(scale: int) -> Tensor:
        shrunk = F.avg_pool2d(frames, scale, ceil_mode=True)
        places = torch.cat([network.places(network(frame)) for frame in shrunk])
        return squared_distance(places[:-1], places[1:])

    return torch.stack([*map(squared_steps, SCALES)]).sum(0).sqrt().cpu().numpy()


def even_curve(alphas: np.ndarray, changes: np.ndarray, frames: int) -> np.ndarray:
    """Invert distance travelled against alpha, given the change from each alpha to the next."""
    travelled = np.append(0, (changes + np.diff(alphas) * (1e-3 * changes.sum() + 1e-9)).cumsum())
    inverse = PchipInterpolator(travelled / travelled[-1], alphas)
    return inverse(np.linspace(0, 1, frames)).clip(0, 1)


def probe(render: Callable[[np.ndarray], Tensor]) -> tuple[np.ndarray, np.ndarray]:
    """Alphas about equally far apart to the eye, and the change from each to the next.

    A rough look says where the change is, and a closer one is taken there.
    """
    rough = render(np.linspace(0, 1, ROUGH))
    alphas = even_curve(np.linspace(0, 1, ROUGH), visible_change(rough), CLOSE)
    return alphas, visible_change(torch.cat([rough[:1], render(alphas[1:-1]), rough[-1:]]))


def follow(curve: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return np.interp(moments, np.linspace(0, 1, len(curve)), curve).round(9)
