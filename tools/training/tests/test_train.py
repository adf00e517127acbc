import json
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

import stylelab
from stylelab.media.samples import DATA
from tools.training import folder, plan
from tools.training.__main__ import main
from tools.training.architecture import build_unet
from tools.training.learner import Learner
from tools.training.start import trained_backbone
from tools.training.terms import Losses
from tools.training.train import train

WEIGHTS = "unet/diffusion_pytorch_model.safetensors"


def contents(path):
    return {p.relative_to(path): p.read_bytes() for p in path.rglob("*") if p.is_file()}


@pytest.fixture
def paintings(tmp_path):
    (tmp_path / "paintings").mkdir()
    shutil.copy(stylelab.sample("mosaic"), tmp_path / "paintings")
    return tmp_path / "paintings"


@pytest.fixture
def narrow(tmp_path):
    """A backbone of another architecture, with random weights."""
    from diffusers import UNet2DConditionModel

    config = UNet2DConditionModel.load_config(DATA / "pocket" / "unet")
    shutil.copytree(DATA / "pocket" / "scheduler", tmp_path / "narrow" / "scheduler")
    shutil.copy(DATA / "pocket" / "codec.safetensors", tmp_path / "narrow")
    unet = UNet2DConditionModel.from_config(config, block_out_channels=(16, 16, 16))
    unet.save_pretrained(tmp_path / "narrow" / "unet")
    return tmp_path / "narrow"


def test_a_new_unet_has_the_shipped_architecture():
    shipped = json.loads((DATA / "pocket" / "unet" / "config.json").read_text())
    with torch.device("meta"):
        built = json.loads(build_unet().to_json_string())
    settings = [key for key in shipped.keys() & built.keys() if not key.startswith("_")]
    assert [built[key] for key in settings] == [shipped[key] for key in settings]
    assert built["block_out_channels"] == [96, 128, 160]


def test_interrupted_fine_tuning_resumes_exactly(paintings, narrow, tmp_path, monkeypatch):
    layout = plan.Layout(size=64, copies=1, shifts=1, unrelated=0, denoised=1)
    tiny = replace(plan.SMALL_TUNING, layout=layout, round_length=1, peak_rate=0.01)
    monkeypatch.setattr(plan, "SMALL_TUNING", tiny)
    monkeypatch.setattr("tools.training.train.SAVE_SECONDS", 0)
    options = {"scale": 0, "device": "cpu", "start": str(narrow), "photos": paintings}
    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    train(paintings, whole, **options)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(folder, "export", interrupt)
        train(paintings, resumed, **options)
    assert torch.load(resumed / "checkpoint.pt")["step"] == 1
    train(paintings, resumed, **options)

    before, after = load_file(narrow / WEIGHTS), load_file(resumed / WEIGHTS)
    torch.testing.assert_close(after, load_file(whole / WEIGHTS), atol=0, rtol=0)
    assert (after["conv_in.weight"] - before["conv_in.weight"]).abs().max() > 0.005
    codecs = [load_file(path / "codec.safetensors") for path in (narrow, resumed)]
    torch.testing.assert_close(*codecs, atol=0, rtol=0)
    assert stylelab.load_backbone(resumed, "cpu").unet.conv_in.out_channels == 16

    kept = contents(resumed)
    for change, named in (({"scale": 1}, "the scale"), ({"start": "pocket"}, "the starting")):
        with pytest.raises(ValueError, match=f"other settings .{named}"):
            train(paintings, resumed, **options | change)
    assert contents(resumed) == kept


@pytest.mark.parametrize(
    ("name", "saved", "message"),
    [
        ("notes.txt", None, "holds other files"),
        ("checkpoint.pt", None, "damaged"),
        ("checkpoint.pt", [100, {}, {}, {}], "another version of the trainer"),
    ],
)
def test_a_folder_that_cannot_be_resumed_is_left_alone(name, saved, message, paintings, tmp_path):
    output = tmp_path / "output"
    output.mkdir()
    (output / name).write_text("mine")
    if saved:
        torch.save(saved, output / name)
    kept = contents(output)
    with pytest.raises((ValueError, OSError), match=message):
        train(paintings, output, scale=0, device="cpu")
    assert contents(output) == kept


def test_bad_inputs_create_no_folder(paintings, tmp_path):
    output = tmp_path / "output"
    with pytest.raises(ValueError, match="holds no images"):
        train(tmp_path, output)
    with pytest.raises(ValueError, match="--from takes pocket or a folder"):
        train(paintings, output, start=str(paintings))
    with pytest.raises(ValueError, match="--scale"):
        train(paintings, output, scale=float("nan"))
    (paintings / "broken.jpg").write_text("not a picture")
    with pytest.raises(ValueError, match="broken.jpg: not a readable image"):
        train(paintings, output)
    assert not output.exists()


def test_fine_tuning_starts_from_the_shipped_weights(tmp_path, picture):
    stylelab.save_image(picture("mosaic", 128), tmp_path / "mine/mosaic.png")
    flags = ["--from", "pocket", "--scale", "0", "--device", "cpu"]
    main([f"{tmp_path}/mine", "-o", f"{tmp_path}/tuned", *flags])
    tuned, shipped = (
        stylelab.morph(picture("cat"), picture("starry_night"), model=model, frames=1).frames
        for model in (tmp_path / "tuned", "pocket")
    )
    assert 0 < (tuned - shipped).abs().mean() < 0.02


def test_a_trained_backbone_loads_and_runs(tmp_path, picture):
    photos = str(stylelab.sample("cat").parent)
    main([photos, "-o", str(tmp_path), "--scale", "0", "--device", "cpu"])
    result = stylelab.morph(picture("cat"), picture("mosaic"), model=tmp_path, frames=1)
    assert result.frames.shape == (1, 3, 64, 64)


@pytest.mark.parametrize("spoiled", ["unet", "critics"])
def test_a_batch_with_a_nan_changes_nothing_and_training_goes_on(spoiled, narrow):
    def step(learner, unet=1.0, critics=1.0):
        ours = sum(weight.square().sum() for weight in learner.weights)
        theirs = sum(weight.square().sum() for weight in learner.critics.parameters())
        learner.update(Losses({"denoising": unet * ours}, critics * theirs), 0.01, 0.5)

    def after(*steps):
        torch.manual_seed(0)
        learner = Learner(trained_backbone(narrow, torch.device("cpu")))
        for how in steps:
            step(learner, **how)
        parts = learner.backbone.unet, learner.average, learner.critics
        return torch.cat([weight.flatten() for part in parts for weight in part.parameters()])

    assert after({}, {spoiled: torch.nan}, {}).equal(after({}, {}))
    assert not after({}, {}).equal(after({}))
