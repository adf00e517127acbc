"""Pretrained feature networks, and the statistics of their features that stand for style."""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from stylelab.models.weights import load_weights
from stylelab.options import spelt

RELU = {"1_1": 1, "1_2": 3, "2_1": 6, "2_2": 8, "3_1": 11, "3_3": 15, "4_1": 18, "4_3": 22}
GRAM_LAYERS = ("1_2", "2_2", "3_3", "4_3")
SMALLEST = 32  # Below this many pixels a side, the networks' pooling leaves nothing.


class OwnProduct(torch.autograd.Function):
    """X^T X. Autograd would differentiate each factor apart, and add them across two layouts."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return x.mT @ x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return ctx.saved_tensors[0].to(gradient) @ (gradient + gradient.mT)


def gram(features: Tensor) -> Tensor:
    """G = F F^T / HW: how strongly each pair of channels fires together."""
    places = features.movedim(-3, -1).flatten(-3, -2)
    return OwnProduct.apply(places).float() / places.shape[-2]


def imagenet_normalised(images: Tensor) -> Tensor:
    mean, std = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return ((images - mean) / std).reshape(-1, *images.shape[-3:])


def require_size(images: Tensor, network: str) -> None:
    if min(images.shape[-2:]) < SMALLEST:
        raise ValueError(f"{network} needs {SMALLEST} pixels a side; use a larger {spelt('size')}")


def frozen(network: nn.Module, device: torch.device) -> nn.Module:
    return network.to(device, memory_format=torch.channels_last).eval().requires_grad_(False)  # type: ignore[call-overload]


@cache
def vgg16(device: torch.device) -> nn.Module:
    from torchvision.models.vgg import cfgs, make_layers

    with torch.device("cpu"):
        trunk, weights = make_layers(cfgs["D"]), load_weights("vgg16")
    trunk.load_state_dict({key: weights[f"features.{key}"] for key in trunk.state_dict()})
    return frozen(trunk, device)


def vgg_features(images: Tensor, layers: Sequence[str] = GRAM_LAYERS) -> list[Tensor]:
    """VGG16's activations after the named ReLUs, each (batch, channels, h, w)."""
    require_size(images, "VGG16")
    x, found = imagenet_normalised(images).contiguous(memory_format=torch.channels_last), {}
    for index, layer in enumerate(vgg16(x.device).children()):
        if index > max(RELU[name] for name in layers):
            break
        found[index] = x = layer(x)
    return [found[RELU[name]] for name in layers]


def grams(images: Tensor) -> list[Tensor]:
    return [gram(features) for features in vgg_features(images)]


def relative_distance(ours: Tensor, theirs: Tensor) -> Tensor:
    """|G - G_style| / |G_style| in one layer."""
    return torch.linalg.matrix_norm(ours - theirs) / (torch.linalg.matrix_norm(theirs) + 1e-12)


def gram_distance(ours: list[Tensor], theirs: list[Tensor]) -> Tensor:
    """The mean over layers of `relative_distance`, for each image, from their `grams`."""
    return torch.stack([relative_distance(a, b) for a, b in zip(ours, theirs, strict=True)]).mean(0)


def layout_distance(ours: list[Tensor], theirs: list[Tensor]) -> Tensor:
    """How much the two deepest layers of `vgg_features` differ in direction, place by place."""
    pairs = zip(ours[-2:], theirs[-2:], strict=True)
    return 1 - torch.stack([torch.cosine_similarity(a, b).float().mean() for a, b in pairs]).mean()


@cache
def lpips_network(net: str, device: torch.device) -> nn.Module:
    from lpips import LPIPS

    with torch.device("cpu"), warnings.catch_warnings(action="ignore"):
        model = LPIPS(net=net, pnet_rand=True, verbose=False)  # It ships only its linear heads.
    trunk = load_weights({"alex": "alexnet", "vgg": "vgg16"}[net])
    keys = model.net.state_dict()  # "slice2.5.weight" is torchvision's "features.5.weight".
    model.net.load_state_dict({key: trunk["features." + key.partition(".")[2]] for key in keys})
    return frozen(model, device)


def lpips(a: Tensor, b: Tensor, net: str = "vgg") -> Tensor:
    """The learned perceptual distance between images in [0, 1], one value a pair."""
    require_size(a, "LPIPS")
    a, b = (x.reshape(-1, *x.shape[-3:]) for x in (a, b))
    return lpips_network(net, a.device)(a, b, normalize=True).flatten().float()
