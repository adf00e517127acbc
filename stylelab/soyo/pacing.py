"""How fast alpha should rise. A pacing curve is alpha at evenly spaced moments, from 0 to 1."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from scipy.interpolate import PchipInterpolator
from torch import Tensor

from stylelab.features import channel_statistics, vgg_features
from stylelab.options import Recipe
from stylelab.pocket.vgg import pocket_vgg, squared_distance

ASDM_LAYERS = ("1_1", "2_1", "3_1", "4_1")
ROUGH, CLOSE = 5, 9  # Frames in the two looks that even pacing takes. They share their ends.
PROBES, PROBE_STEPS = ROUGH + CLOSE - 2, 10
SCALES = (1, 2, 4)  # Shrinking a frame shows a shallow network what a deep one would see.


def asdm_steps(recipe: Recipe) -> int:
    return max(1, recipe.steps // 5)  # The paper's "10th step" of 50.


def style_signature(images: Tensor) -> Tensor:
    """Every channel's mean and deviation in four VGG16 layers: one row an image."""
    rows = [
        torch.cat(
            [s.flatten() for f in vgg_features(x, ASDM_LAYERS) for s in channel_statistics(f)]
        )
        for x in images
    ]
    return torch.stack(rows)


def style_distances(frames: Tensor, signatures: Tensor) -> Tensor:
    """(frames, styles), from the styles' signatures."""
    return (style_signature(frames)[:, None] - signatures).norm(dim=-1)


def crossing(moments: np.ndarray, to_first: np.ndarray, to_second: np.ndarray) -> float:
    """alpha_mid: where the two distance curves meet. The median of several; 0.5 if none."""
    gap = to_first - to_second
    i = np.flatnonzero((gap[:-1] < 0) != (gap[1:] < 0))
    places = moments[i] + np.diff(moments)[i] * gap[i] / (gap[i] - gap[i + 1])
    return float(np.median(places)) if len(places) else 0.5


def asdm_curve(
    alpha_mid: float, frames: int, asdm_lambda: float = Recipe.asdm_lambda
) -> np.ndarray:
    s_max = 1 + asdm_lambda * abs(alpha_mid - 0.5)  # eq. 9
    scales = np.linspace(1, s_max, max(frames - 1, 1))[:: 1 if alpha_mid < 0.5 else -1]
    totals = np.append(0, scales.cumsum())
    return totals / totals[-1]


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
