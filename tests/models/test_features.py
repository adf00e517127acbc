import hashlib
from functools import partial
from http.server import SimpleHTTPRequestHandler

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy.stats import spearmanr

import stylelab
from stylelab.models import weights
from stylelab.models.features import lpips, vgg_features
from stylelab.models.gram import gram, gram_distance, grams
from stylelab.models.pocket import WEIGHTS, PocketVgg, pocket_vgg, squared_distance
from tools.distil import distil


def test_vgg_features_and_lpips_agree_with_their_packages(picture, monkeypatch):
    import torchvision
    from lpips import LPIPS

    with torch.device("meta"):
        network = torchvision.models.vgg16()
    network.load_state_dict(weights.load_weights("vgg16"), strict=False, assign=True)
    a, b = picture("cat"), picture("coffee")
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    assert torch.allclose(vgg_features(a)[-1], network.features[:23](normalise(a)[None]), atol=1e-3)
    monkeypatch.setattr(torchvision.models, "vgg16", lambda **_: network)
    monkeypatch.setattr(torch, "load", partial(torch.load, weights_only=False))  # For its heads.
    assert lpips(a, b).item() == pytest.approx(LPIPS(net="vgg")(a * 2 - 1, b * 2 - 1).item(), 1e-4)


def test_gram(picture):
    features = torch.rand(1, 4, 5, 6)
    f = features.flatten(-2)
    assert torch.allclose(gram(features), f @ f.mT / f.shape[-1])  # The docstring's plain form.
    assert np.allclose(gram(features), np.einsum("nchw,ndhw->ncd", features, features) / 30)
    theirs = grams(picture("mosaic"))
    assert gram_distance([1.5 * g for g in theirs], theirs) == pytest.approx(0.5)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_grams_gradient_is_autograds(layout):
    features = torch.rand(2, 4, 5, 6).to(memory_format=layout).requires_grad_()
    plain, upstream = torch.einsum("nchw,ndhw->ncd", features, features) / 30, torch.randn(2, 4, 4)
    [ours], [theirs] = (torch.autograd.grad(g, features, upstream) for g in (gram(features), plain))
    assert torch.allclose(ours, theirs, atol=1e-6)


class NotATensor:
    pass


def test_local_weights_must_be_plain_tensors(tmp_path, monkeypatch):
    monkeypatch.setenv(weights.VARIABLE, str(tmp_path))
    torch.save({"w": torch.ones(1)}, tmp_path / "alexnet.pth")
    assert weights.load_weights("alexnet") == {"w": 1}
    torch.save({"w": NotATensor()}, tmp_path / "alexnet.pth")
    with pytest.raises(ValueError, match="not plain tensors"):
        weights.load_weights("alexnet")


@pytest.fixture
def published(serve, tmp_path, monkeypatch):
    """AlexNet's file on a local server, in torch's old format and with more than plain tensors."""
    file = tmp_path / "alexnet.pth"
    torch.save({"w": NotATensor()}, file, _use_new_zipfile_serialization=False)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv(weights.VARIABLE, raising=False)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    checksum = hashlib.sha256(file.read_bytes()).hexdigest()
    monkeypatch.setitem(weights.URLS, "alexnet", (f"{serve(handler)}/{file.name}", checksum))
    return file


def test_a_published_file_is_downloaded_once_and_read_in_its_old_format(published):
    assert list(weights.load_weights("alexnet")) == ["w"]
    published.unlink()
    assert list(weights.load_weights("alexnet")) == ["w"]


def test_a_local_copy_is_trusted_only_if_every_byte_is_the_publishers(published, monkeypatch):
    monkeypatch.setenv(weights.VARIABLE, str(published.parent))
    assert list(weights.load_weights("alexnet")) == ["w"]
    published.write_bytes(published.read_bytes() + b" ")
    with pytest.raises(ValueError, match="not plain tensors"):
        weights.load_weights("alexnet")


@pytest.mark.parametrize("spoil", [lambda file: file.unlink(), lambda file: file.write_text("x")])
def test_a_failed_download_says_what_to_do(spoil, published):
    spoil(published)
    with pytest.raises(OSError, match="could not download.*STYLELAB_WEIGHTS"):
        weights.load_weights("alexnet")


def test_the_pocket_vgg_ranks_textures_as_vgg16_does(picture):
    names = ("cat", "coffee", "rocket", "mosaic", "woodcut", "carpet", "samurai", "starry_night")
    images, student = torch.stack([picture(n, 64) for n in names]), pocket_vgg(torch.device("cpu"))
    a, b = torch.combinations(torch.arange(len(names))).T
    ours = [gram(f) for f in student(images)]
    gaps = [
        gram_distance([g[a] for g in layers], [g[b] for g in layers])
        for layers in (ours, grams(images)[:3])
    ]
    assert spearmanr(*gaps).statistic > 0.9


def test_distilling_writes_weights_that_the_pocket_vgg_loads(tmp_path):
    photos = [stylelab.sample(name) for name in ("cat", "coffee", "mosaic", "woodcut")]
    distil(photos, tmp_path / "vgg.safetensors", 2)
    weights = load_file(tmp_path / "vgg.safetensors")
    assert not PocketVgg().load_state_dict(weights, strict=False).missing_keys
    assert weights.keys() == load_file(WEIGHTS).keys() >= PocketVgg().state_dict().keys()
    assert all(x.isfinite().all() for x in weights.values())


def test_the_pocket_vgg_ranks_pairs_as_lpips_does(picture):
    photos = [picture(name) for name in ("cat", "coffee", "rocket")]
    mixed = [
        (photo, photo.lerp(picture(name), share))
        for photo in photos
        for name in ("mosaic", "ink_sketch")
        for share in (0.1, 0.2, 0.4)
    ]
    a, b = map(torch.stack, zip(*mixed, strict=True))
    network = pocket_vgg(a.device)
    ours = squared_distance(network.places(network(a)), network.places(network(b)))
    assert spearmanr(ours, lpips(a, b)).statistic > 0.9
