"""Even pacing: measure how far the look travels as alpha rises, and then travel steadily."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from scipy.interpolate import PchipInterpolator
from torch import Tensor

from stylelab.models.pocket import pocket_vgg, squared_distance
from stylelab.runtime import mixed_precision

ROUGH, CLOSE = 5, 9  # Previews in the first and the second measurement, which share their ends.
PROBES = ROUGH + CLOSE - 2
PROBE_STEPS = 10  # The most diffusion steps that a preview is given.
CURVE_POINTS = 257  # Enough that straight lines between them pass for the smooth curve.
SCALES = (1, 2, 4)  # Shrinking a frame shows a shallow network what a deep one would see.
CREEP = 1e-3  # The share of the change that is credited to alpha itself, so the curve never stalls.
TINY = 1e-9  # The same, for two styles that look exactly alike.


def visible_change(frames: Tensor) -> np.ndarray:
    """How far the look travels from each frame to the next, by the pocket VGG."""
    network = pocket_vgg(frames.device)
    by_scale = []
    for scale in SCALES:
        shrunk = F.avg_pool2d(frames, scale, ceil_mode=True)
        with mixed_precision(frames.device):
            places = network.places(network(shrunk))
        by_scale.append(squared_distance(places[:-1], places[1:]))
    return torch.stack(by_scale).sum(0).sqrt().cpu().numpy()


def even_curve(alphas: np.ndarray, changes: np.ndarray, frames: int) -> np.ndarray:
    """Invert distance travelled against alpha, given the change from each alpha to the next."""
    creep = np.diff(alphas) * (CREEP * changes.sum() + TINY)
    travelled = np.append(0, (changes + creep).cumsum())
    inverse = PchipInterpolator(travelled / travelled[-1], alphas)
    return inverse(np.linspace(0, 1, frames)).clip(0, 1)


def probe(preview: Callable[[np.ndarray], Tensor]) -> tuple[np.ndarray, np.ndarray]:
    """Alphas about equally far apart to the eye, and the change from each to the next.

    A rough measurement says where the change is, and a closer one is taken there.
    """
    spaced = np.linspace(0, 1, ROUGH)
    rough = preview(spaced)
    alphas = even_curve(spaced, visible_change(rough), CLOSE)
    close = torch.cat([rough[:1], preview(alphas[1:-1]), rough[-1:]])
    return alphas, visible_change(close)
