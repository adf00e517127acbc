"""How fast alpha should rise. A pacing curve is alpha at evenly spaced moments, from 0 to 1."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from scipy.interpolate import PchipInterpolator
from torch import Tensor

from stylelab.features import channel_statistics, vgg_features
from stylelab.media.pixels import local_mean
from stylelab.options import Recipe
from stylelab.soyo.backbone import Backbone
from stylelab.soyo.pipeline import Inversion, pair_weights, stylise

ASDM_LAYERS = ("1_1", "2_1", "3_1", "4_1")
PROBES, PROBE_STEPS = 9, 10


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


def visible_change(frames: Tensor) -> Tensor:
    """How different each frame looks from the next, with no pretrained network.

    The eye judges a change against the contrast that is already there, so each frame is divided
    by its local energy before frames are compared.
    """
    x = F.avg_pool2d(frames, 4, ceil_mode=True)
    seen = torch.cat([x - local_mean(x, 3), 0.3 * (x - 0.45)], dim=1)  # Detail, and colour.
    energy = local_mean(seen.square().mean(1, keepdim=True), 5)
    squared = (seen / (energy + 2e-4).sqrt()).diff(dim=0).square().mean((1, 2, 3))
    return (
        squared**0.4
    )  # A little under the square root: a rough ruler should not be fully trusted.


def even_curve(changes: np.ndarray, frames: int) -> np.ndarray:
    """Invert distance travelled against alpha, given the change between evenly spaced alphas."""
    travelled = np.append(0, (changes + 1e-3 * changes.mean() + 1e-9).cumsum())
    inverse = PchipInterpolator(travelled / travelled[-1], np.linspace(0, 1, len(travelled)))
    return inverse(np.linspace(0, 1, frames)).clip(0, 1)


def probe_changes(
    backbone: Backbone, frame: Inversion, styles: Sequence[Inversion], recipe: Recipe
) -> np.ndarray:
    """Preview one frame at a few alphas, and measure the change from each to the next."""
    weights = pair_weights(torch.linspace(0, 1, PROBES, device=backbone.device))
    previews = stylise(backbone, frame, styles, weights, recipe, PROBE_STEPS)
    return visible_change(previews).cpu().numpy()


def follow(curve: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return np.interp(moments, np.linspace(0, 1, len(curve)), curve).round(9)
