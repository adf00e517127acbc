"""The metrics. docs/benchmarks.md defines each, and lesson 13 builds them by hand."""

from collections.abc import Callable
from functools import cache
from statistics import fmean
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.media.pixels import to_pil
from stylelab.models.features import frozen, imagenet_normalised, lpips
from stylelab.models.weights import load_weights, local, unavailable
from stylelab.ops.lab import to_lab
from stylelab.ops.resize import resize
from stylelab.ops.warp import warp
from stylelab.runtime import brief_errors, mixed_precision

FEWEST_FOR_FID = 200  # Results. From fewer, the figure is mostly bias.
INCEPTION_SHAPE, EMBEDDER_SHAPE, MARKS_SHAPE = (299, 299), (224, 224), (448, 448)
HUE_SIDE, PALETTE_SIDE = 32, 64
TINY = 1e-12  # Keeps a blank or unchanging clip from dividing by zero.
FARNEBACK = (0.5, 4, 13, 5, 5, 1.1, 0)  # OpenCV's arguments, in its order.
FOLLOWED = 0.03  # Warp error counts a pixel if the warped source is this near to the source.
EMBEDDERS = {"clip": "openai/clip-vit-base-patch32", "dinov2": "facebook/dinov2-small"}
CLIP_COLOURS = ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711))


def frechet_distance(a: Tensor, b: Tensor) -> float:
    """The Fréchet distance between Gaussians fitted to two sets of rows. It takes no matrix
    square root, which is unstable with fewer rows than columns."""
    a, b = a.cpu().double(), b.cpu().double()
    x = (a - a.mean(0)) / (len(a) - 1) ** 0.5  # So x^T x is the covariance.
    y = (b - b.mean(0)) / (len(b) - 1) ** 0.5
    spread = x.square().sum() + y.square().sum() - 2 * torch.linalg.matrix_norm(x @ y.T, "nuc")
    return float((a.mean(0) - b.mean(0)).square().sum() + spread)


@cache
def inception(kind: str, device: torch.device) -> Callable[[Tensor], Tensor]:
    """Images to 2,048 features, prepared as each network's own users prepare them."""
    weights = load_weights(f"inception_{kind}")
    if kind == "pytorch-fid":
        from pytorch_fid import inception as package

        # The package has no way to be handed its weights.
        with patch.object(package, "load_state_dict_from_url", return_value=weights):
            network = frozen(package.InceptionV3(), device)
        return lambda images: network(images)[0].flatten(1)
    import timm

    model = timm.create_model("inception_v3", num_classes=0)
    wanted = model.state_dict()
    model.load_state_dict({key: value for key, value in weights.items() if key in wanted})
    network = frozen(model, device)
    if kind == "art":  # It takes images in [0, 1] at their own size.
        return network
    return lambda images: network(resize(images, INCEPTION_SHAPE) * 2 - 1)


@cache
@brief_errors()
def transformer(kind: str, device: torch.device) -> Any:
    from transformers import AutoModel

    try:
        model = AutoModel.from_pretrained(local(kind) or EMBEDDERS[kind], trust_remote_code=False)
    except OSError as error:
        raise unavailable(kind, EMBEDDERS[kind]) from error
    return model.to(device).requires_grad_(False)


def marks(image: Tensor) -> Tensor:
    """A unit vector for each 14-pixel patch, from DINOv2's last layer."""
    pixels = imagenet_normalised(resize(image, MARKS_SHAPE, "bilinear"))
    layers = transformer("dinov2", image.device)(pixels, output_hidden_states=True).hidden_states
    return F.normalize(layers[12][0, 1:], dim=1)


def mark_distance(ours: Tensor, theirs: Tensor) -> float:
    """From `marks`: the mean cosine distance from a result's patch to a painting's closest."""
    cosines = ours @ theirs.T
    return float(1 - cosines.amax(1).mean())


def lab_colours(image: Tensor, side: int) -> Tensor:
    """The image averaged down to `side` x `side`, as rows of CIELAB."""
    return to_lab(F.adaptive_avg_pool2d(image, side)).flatten(1).T


def hue_error(result: Tensor, content: Tensor) -> float:
    """Whether things keep their colours: the mean distance in (a, b), place by place."""
    difference = lab_colours(result, HUE_SIDE) - lab_colours(content, HUE_SIDE)
    return float(difference[:, 1:].norm(dim=1).mean())


def palette_distance(result: Tensor, style: Tensor) -> float:
    """The mean distance from a colour of the result to the painting's nearest."""
    distances = torch.cdist(lab_colours(result, PALETTE_SIDE), lab_colours(style, PALETTE_SIDE))
    return float(distances.amin(1).mean())


def embedder(kind: str, device: torch.device) -> Callable[[Tensor], Tensor]:
    model = transformer(kind, device)

    def embed(images: Tensor) -> Tensor:
        images = resize(images, EMBEDDER_SHAPE)
        if kind == "dinov2":
            return model(imagenet_normalised(images)).pooler_output
        mean, std = images.new_tensor(CLIP_COLOURS)[..., None, None]
        return model.get_image_features((images - mean) / std).pooler_output

    return embed


def frame_similarity(frames: Tensor, kind: str) -> float:
    """The "CLIP score": the mean cosine between neighbouring frames' embeddings."""
    embed = embedder(kind, frames.device)
    with mixed_precision(frames.device):
        embeddings = embed(frames).float()
    return float(torch.cosine_similarity(embeddings[:-1], embeddings[1:]).mean())


def path_steps(frames: Tensor, net: str = "vgg") -> np.ndarray:
    """LPIPS between neighbouring frames. PPL is their sum and PDV their deviation."""
    return lpips(frames[:-1], frames[1:], net).cpu().double().numpy()


def unevenness(steps: np.ndarray) -> float:
    return float(steps.std() / steps.mean()) if steps.any() else 0.0


def balance(steps: np.ndarray) -> float:
    """How far from the clip's middle half of the change is done, as a fraction of the clip."""
    travelled = np.append(0, (steps + TINY).cumsum())
    moments = np.linspace(0, 1, len(travelled))
    half_way = np.interp(travelled[-1] / 2, travelled, moments)
    return abs(float(half_way) - 0.5)


def sharpness(frames: Tensor) -> Tensor:
    """The mean gradient magnitude, one value a frame."""
    across = frames.diff(dim=3)[:, :, :-1]
    down = frames.diff(dim=2)[..., :-1]
    return across.hypot(down).mean((1, 2, 3))


def crispness(frames: Tensor) -> float:
    """The middle frame's sharpness over that of the two ends."""
    first, middle, last = sharpness(frames[[0, len(frames) // 2, -1]])
    return float(2 * middle / (first + last + TINY))


def farneback_flow(image: Tensor, other: Tensor) -> Tensor:
    greys = [cv2.cvtColor(np.asarray(to_pil(x)), cv2.COLOR_RGB2GRAY) for x in (image, other)]
    flow = cv2.calcOpticalFlowFarneback(*greys, None, *FARNEBACK)  # type: ignore[call-overload]
    return torch.from_numpy(flow).permute(2, 0, 1).to(image.device)


def warp_error(results: Tensor, sources: Tensor) -> float:
    """Flicker, in levels of 255: how far each result is from the last one, moved as the source
    moved, where the source can be followed. This flow is not the one that `morph` uses."""
    errors = []
    for now in range(1, len(sources)):
        flow = farneback_flow(sources[now], sources[now - 1])
        followed = (warp(sources[now - 1], flow) - sources[now]).abs().mean(0) < FOLLOWED
        if followed.any():
            error = (warp(results[now - 1], flow) - results[now]).abs().mean(0)
            errors.append(float(error[followed].mean()))
    return 255 * fmean(errors) if errors else 0.0


def style_loss(frames: list[Tensor], styles: list[Tensor]) -> float:
    """From `grams` of the frames and of the two styles: MSE to each, weighted linearly in time."""
    by_layer = []
    for ours, theirs in zip(frames, styles, strict=True):
        to_first, to_second = (ours[:, None] - theirs).square().mean((2, 3)).T
        lateness = torch.linspace(0, 1, len(ours), device=ours.device)
        by_layer.append(torch.lerp(to_first, to_second, lateness).mean())
    return float(torch.stack(by_layer).mean())


def psnr(a: Tensor, b: Tensor) -> Tensor:
    """The peak signal-to-noise ratio in decibels, one value an image."""
    return -10 * (a - b).square().mean((-3, -2, -1)).log10()
