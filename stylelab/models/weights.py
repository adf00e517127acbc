"""Find pretrained weights: in the folder that STYLELAB_WEIGHTS names, or else by download."""

import os
from pathlib import Path

import pooch
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from stylelab.runtime import brief_errors

VARIABLE = "STYLELAB_WEIGHTS"
HUB = {  # Repository and commit.
    "vgg16": ("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
    "inception_imagenet": ("timm/inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c"),
    "inception_art": ("matthias-wright/art_inception", "main"),
}
URLS = {  # Address and SHA-256.
    "alexnet": (
        "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
        "7be5be791159472b1fbf3c69796f7cb30dca7ad8466c2df70058c37116cdee02",
    ),
    "inception_pytorch-fid": (
        "https://github.com/mseitzer/pytorch-fid/releases/download/"
        "fid_weights/pt_inception-2015-12-05-6726825d.pth",
        "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
    ),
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


def download(name: str) -> Path:
    try:
        if name in URLS:
            url, checksum = URLS[name]
            folder = Path(torch.hub.get_dir(), "checkpoints")
            return Path(pooch.retrieve(url, checksum, Path(url).name, folder, progressbar=True))
        repository, commit = HUB[name]
        file = "art_inception.pth" if name == "inception_art" else "model.safetensors"
        return Path(hf_hub_download(repository, file, revision=commit))
    except Exception as error:  # The two clients have no common class of network error.
        raise unavailable(name, (URLS | HUB)[name][0]) from error


@brief_errors()
def load_weights(name: str) -> dict[str, Tensor]:
    """A network's tensors. Only a publisher's very own file is read in a way that could run code,
    which torch 2.16 requires of the format that it had before version 1.6."""
    path = local(name) or download(name)
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        is_published = name in URLS and pooch.file_hash(path) == URLS[name][1]
        return torch.load(path, "cpu", weights_only=not is_published)
    except Exception as error:
        cause = "damaged, or not plain tensors in a current format"
        raise ValueError(f"{path}: {cause}; download it again, or use safetensors") from error
