"""The pretrained networks that measure pictures: VGG16 and LPIPS."""

import warnings
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import islice

import torch
from torch import Tensor, nn

from stylelab.models.weights import load_weights
from stylelab.ops.graphs import constant
from stylelab.options import option_name

IMAGENET_COLOURS = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))  # Means, then deviations.
# Where each ReLU stands in torchvision's list of VGG16's layers.
RELU = {"1_1": 1, "1_2": 3, "2_1": 6, "2_2": 8, "3_1": 11, "3_3": 15, "4_1": 18, "4_3": 22}
GRAM_LAYERS = ("1_2", "2_2", "3_3", "4_3")
SMALLEST = 32  # Below this many pixels a side, the networks' pooling leaves nothing.


def as_batch(images: Tensor) -> Tensor:
    return images.reshape(-1, *images.shape[-3:])


def imagenet_normalised(images: Tensor) -> Tensor:
    mean, std = constant(IMAGENET_COLOURS, images.device)[..., None, None]
    return as_batch((images - mean) / std)


def require_size(images: Tensor, network: str) -> None:
    if min(images.shape[-2:]) < SMALLEST:
        raise ValueError(f"{network} needs {SMALLEST} pixels a side; raise {option_name('size')}")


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
    x = imagenet_normalised(images).contiguous(memory_format=torch.channels_last)
    deepest = max(RELU[name] for name in layers)
    outputs = []
    for layer in islice(vgg16(x.device).children(), deepest + 1):
        x = layer(x)
        outputs.append(x)
    return [outputs[RELU[name]] for name in layers]


@cache
def lpips_network(net: str, device: torch.device) -> nn.Module:
    from lpips import LPIPS

    with torch.device("cpu"), warnings.catch_warnings(action="ignore"):
        model = LPIPS(pretrained=False, net=net, pnet_rand=True, verbose=False)
    # The package ships only its linear heads, in a format that torch 2.16 cannot read safely.
    # They are trusted as its code is.
    with files("lpips").joinpath("weights", "v0.1", f"{net}.pth").open("rb") as heads:
        model.load_state_dict(torch.load(heads, "cpu", weights_only=False), strict=False)
    trunk = load_weights({"alex": "alexnet", "vgg": "vgg16"}[net])
    keys = model.net.state_dict()  # "slice2.5.weight" is torchvision's "features.5.weight".
    model.net.load_state_dict({key: trunk["features." + key.partition(".")[2]] for key in keys})
    return frozen(model, device)


def lpips(a: Tensor, b: Tensor, net: str = "vgg") -> Tensor:
    """The learned perceptual distance between images in [0, 1], one value a pair."""
    require_size(a, "LPIPS")
    network = lpips_network(net, a.device)
    return network(as_batch(a), as_batch(b), normalize=True).flatten().float()
