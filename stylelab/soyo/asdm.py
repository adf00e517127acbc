"""Section 3.4: adaptive style distance mapping bends alpha, so that neither style dominates."""

import numpy as np
import torch
from torch import Tensor

from stylelab.models.features import vgg_features
from stylelab.ops.statistics import channel_statistics
from stylelab.options import PAPER

LAYERS = ("1_1", "2_1", "3_1", "4_1")


def preview_steps(steps: int) -> int:
    return max(1, steps // 5)  # The paper's "10th step" of 50.


def style_signature(images: Tensor) -> Tensor:
    """Every channel's mean and deviation in four VGG16 layers: one row an image."""
    rows = []
    for image in images:
        statistics = []
        for features in vgg_features(image, LAYERS):
            mean, std = channel_statistics(features)
            statistics += [mean.flatten(), std.flatten()]
        rows.append(torch.cat(statistics))
    return torch.stack(rows)


def style_distances(frames: Tensor, signatures: Tensor) -> Tensor:
    """Each frame's distance to each style's signature: (frames, styles)."""
    return (style_signature(frames)[:, None] - signatures).norm(dim=-1)


def crossing(moments: np.ndarray, to_first: np.ndarray, to_second: np.ndarray) -> float:
    """alpha_mid: where the two distance curves meet. The median of several; 0.5 if none."""
    gap = to_first - to_second
    first_is_nearer = gap < 0
    before = np.flatnonzero(first_is_nearer[:-1] != first_is_nearer[1:])
    if not len(before):
        return 0.5
    share_of_step = gap[before] / (gap[before] - gap[before + 1])
    places = moments[before] + share_of_step * np.diff(moments)[before]
    return float(np.median(places))


def asdm_curve(alpha_mid: float, frames: int, asdm_lambda: float = PAPER.asdm_lambda) -> np.ndarray:
    """Alpha for each frame, from 0 to 1."""
    s_max = 1 + asdm_lambda * abs(alpha_mid - 0.5)  # eq. 9
    step_sizes = np.linspace(1, s_max, max(frames - 1, 1))
    if alpha_mid >= 0.5:  # A late crossing: hurry at first.
        step_sizes = step_sizes[::-1]
    totals = np.append(0, step_sizes.cumsum())
    return totals / totals[-1]


def mapped_alphas(
    linear: np.ndarray, distances: np.ndarray, asdm_lambda: float = PAPER.asdm_lambda
) -> np.ndarray:
    """All of ASDM: the alphas for frames whose previews, under `linear`, had these distances."""
    to_first, to_second = distances.T
    return asdm_curve(crossing(linear, to_first, to_second), len(linear), asdm_lambda)
