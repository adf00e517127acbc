"""Find pretrained weights: in the folder that STYLELAB_WEIGHTS names, or else by download."""

import os
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.utils.model_zoo import load_url

from stylelab.runtime import brief_errors

VARIABLE = "STYLELAB_WEIGHTS"
HUB = {  # Repository and commit.
    "vgg16": ("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
    "inception_imagenet": ("timm/inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c"),
    "inception_art": ("matthias-wright/art_inception", "main"),
}
URLS = {  # torch checks each download against the start of its SHA-256, which ends its name.
    "alexnet": "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
    "inception_pytorch-fid": "https://github.com/mseitzer/pytorch-fid/releases/download/"
    "fid_weights/pt_inception-2015-12-05-6726825d.pth",
}


def local(name: str) -> Path | None:
    """The file or folder in the user's weights folder whose name starts with `name`."""
    if not (folder := os.environ.get(VARIABLE)):
        return None
    return next((p for p in sorted(Path(folder).iterdir()) if p.name.startswith(name)), None)


def unavailable(name: str, source: str) -> OSError:
    return OSError(
        f"could not download the {name} weights from {source}; check the connection, or save them "
        f"under a name starting with {name} in a folder and set {VARIABLE} to that folder"
    )


@brief_errors()
def load_weights(name: str) -> dict[str, Tensor]:
    """A network's tensors, read in a way that cannot run code."""
    if (path := local(name)) is None:
        try:
            if name in URLS:
                return load_url(URLS[name], map_location="cpu", check_hash=True, weights_only=True)
            repository, commit = HUB[name]
            file = "art_inception.pth" if name == "inception_art" else "model.safetensors"
            path = Path(hf_hub_download(repository, file, revision=commit))
        except Exception as error:  # The two clients have no common class of network error.
            raise unavailable(name, URLS.get(name) or HUB[name][0]) from error
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return torch.load(path, "cpu", weights_only=True)
    except Exception as error:
        raise ValueError(f"{path}: damaged, or not plain tensors; download it again") from error
