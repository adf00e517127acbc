"""How fast alpha should rise. A pacing curve is alpha at evenly spaced moments, from 0 to 1."""

import numpy as np
import torch
from torch import Tensor

from stylelab.models.features import vgg_features
from stylelab.ops.statistics import channel_statistics
from stylelab.options import Recipe

ASDM_LAYERS = ("1_1", "2_1", "3_1", "4_1")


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
