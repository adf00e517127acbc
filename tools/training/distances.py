"""Ways for two batches of pictures or of features to differ. Each gives one value a picture."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.models.gram import gram
from stylelab.ops.statistics import channel_statistics
from tools.training.views import Corner, greyscale

# Each floor is added to a divisor, so that a nearly blank painting cannot rule its batch.
NORM_FLOOR = 0.1  # A share of the batch's mean norm.
FEATURE_FLOOR = 0.2  # A share of the batch's mean deviation.
PIXEL_FLOOR = 0.04  # Added to a deviation of pixels, so that a faint style does not count for more.
VARIANCE_FLOOR = 1e-3  # Keeps a flat channel's gradient finite.

COVERAGE = 0.35  # The share of `nearest_neighbours` that asks for all of the painting to be used.
PATCH = 5  # Pixels a side, for `patch_distribution`.
PATTERN_SLICES, COLOUR_SLICES = 24, 12  # Random directions in which patches are compared.
LIGHT_CELL = 4  # Light is compared between the means of so many pixels a side.
NEIGHBOURHOOD = 7  # In those cells.
LOCAL_LIGHT = 2  # How much more local contrast counts than overall light.
SMALL_DIFFERENCE = 0.03  # Below this, `disagreement` grows as a square.


def places(features: Tensor) -> Tensor:
    """(N, C, H, W) as (N, H W, C)."""
    return features.flatten(2).mT


def mean_and_deviation(features: Tensor) -> Tensor:
    """(N, 2 C). The floor keeps the gradient of a silent channel small."""
    mean, deviation = channel_statistics(features)
    return torch.cat([mean, (deviation.square() + VARIANCE_FLOOR).sqrt()], dim=1).flatten(1)


def relative_error(ours: Tensor, theirs: Tensor) -> Tensor:
    size = theirs.flatten(1).norm(dim=1)
    error = (ours - theirs).flatten(1).norm(dim=1)
    return torch.log1p(error / (size + NORM_FLOOR * size.mean()))


def statistics(ours: Tensor, theirs: Tensor) -> Tensor:
    """Gram matrices (Gatys et al.), which the loud channels rule, and each channel's mean and
    deviation, in which the quiet ones have a say."""
    correlations = relative_error(gram(ours), gram(theirs))
    return correlations + relative_error(mean_and_deviation(ours), mean_and_deviation(theirs))


def wasserstein(ours: Tensor, theirs: Tensor) -> Tensor:
    """The earth mover's distance along the last axis, where the best match is by rank."""
    return (ours.sort().values - theirs.sort().values).abs().mean(-1)


def feature_distribution(ours: Tensor, theirs: Tensor, slices: int) -> Tensor:
    """Sliced Wasserstein distance (Heitz et al.). A few loud places can satisfy a Gram matrix,
    but this needs the painting's texture all over the picture."""
    axes = F.normalize(torch.randn(slices, ours.shape[1], device=ours.device))
    ours, theirs = axes @ ours.flatten(2), axes @ theirs.flatten(2)
    deviation = theirs.std(-1).mean(1)
    scale = deviation + FEATURE_FLOOR * deviation.mean() + VARIANCE_FLOOR
    return wasserstein(ours, theirs).mean(1) / scale


def random_filters(device: torch.device) -> Tensor:
    """Unit vectors among patches: some see only pattern, and some only one pixel's colour."""
    patterns = torch.randn(PATTERN_SLICES, 3, PATCH, PATCH, device=device)
    patterns -= patterns.mean((2, 3), keepdim=True)
    colours = F.pad(torch.randn(COLOUR_SLICES, 3, 1, 1, device=device), (PATCH // 2,) * 4)
    filters = torch.cat([patterns, colours])
    return F.normalize(filters.flatten(1)).view_as(filters)


def patch_distribution(ours: Tensor, theirs: Tensor) -> Tensor:
    """Sliced Wasserstein distance between two pictures' colours and small patches."""
    filters = random_filters(ours.device)
    ours = F.conv2d(ours, filters, stride=PATCH).flatten(2)
    theirs = F.conv2d(theirs, filters, stride=PATCH).flatten(2)
    return (wasserstein(ours, theirs) / (theirs.std(-1) + PIXEL_FLOOR)).mean(1)


def directions(features: Tensor, centre: Tensor) -> Tensor:
    """Each place as a unit vector from the mean of the features `centre`."""
    offsets = places(features - centre.mean((2, 3), keepdim=True))
    return offsets / (offsets.square().sum(-1, keepdim=True) + VARIANCE_FLOOR).sqrt()


def nearest_neighbours(ours: Tensor, theirs: Tensor) -> Tensor:
    """Each place should be like some place in the painting, and each of those like one of ours."""
    likeness = directions(ours, theirs) @ directions(theirs, theirs).mT
    found = likeness.max(2).values.mean(1)
    covered = likeness.max(1).values.mean(1)
    return 1 - torch.lerp(found, covered, COVERAGE)


def layout(ours: Tensor, theirs: Tensor) -> Tensor:
    """The cosine distance, place by place, once each picture's overall look is taken away."""
    return 1 - (directions(ours, ours) * directions(theirs, theirs)).sum(-1).mean(1)


def standard_light(images: Tensor) -> Tensor:
    grey = F.avg_pool2d(greyscale(images), LIGHT_CELL)
    variance, mean = torch.var_mean(grey, (2, 3), keepdim=True)
    return (grey - mean) / (variance + VARIANCE_FLOOR).sqrt()


def light(ours: Tensor, theirs: Tensor) -> Tensor:
    """What is light should stay light, in the whole picture and against its neighbourhood."""
    change = standard_light(ours) - standard_light(theirs)
    around = F.avg_pool2d(change, NEIGHBOURHOOD, 1, NEIGHBOURHOOD // 2, count_include_pad=False)
    return (change.square() + LOCAL_LIGHT * (change - around).square()).mean((1, 2, 3))


def overlap(image: Tensor, corner: Corner, other: Corner) -> Tensor:
    """The part of the square window at `corner` that an equal window at `other` also shows."""
    size = image.shape[-1]
    down, right = other[0] - corner[0], other[1] - corner[1]
    return image[..., max(down, 0) : size + min(down, 0), max(right, 0) : size + min(right, 0)]


def disagreement(pair: Tensor, first: Corner, second: Corner) -> Tensor:
    """How much two windows on one scene differ where they overlap: one value for the pair."""
    ours = overlap(pair[0], first, second)
    theirs = overlap(pair[1], second, first)
    return F.smooth_l1_loss(ours, theirs, beta=SMALL_DIFFERENCE)


def attention_loss(q: Tensor, k: Tensor, frame: Corner, style: Corner) -> Tensor:
    """The cross-entropy of one head's attention against each query's own place in the style.

    `q` and `k` are (tokens, channels), from two windows on one scene at these corners, in tokens.
    """
    side = round(len(q) ** 0.5)
    tokens = torch.arange(len(q), device=q.device).view(side, side)
    asking = overlap(tokens, frame, style).flatten()
    wanted = overlap(tokens, style, frame).flatten()
    return F.cross_entropy(q[asking] @ k.T / q.shape[-1] ** 0.5, wanted)
