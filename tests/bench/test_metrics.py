import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.linalg import sqrtm

from stylelab.bench import metrics
from stylelab.bench.baselines import dual_efdm
from stylelab.models import weights

CPU = torch.device("cpu")


def test_frechet_distance_equals_the_textbook_formula():
    a, b = (torch.randn(n, 6) @ torch.randn(6, 6) + n / 100 for n in (50, 80))
    x, y = np.cov(a.T), np.cov(b.T)
    expected = (a.mean(0) - b.mean(0)).square().sum() + np.trace(x + y - 2 * sqrtm(x @ y).real)
    assert metrics.frechet_distance(a, b) == pytest.approx(float(expected), rel=1e-5)


def test_pacing_measures_by_hand():
    assert metrics.unevenness(np.array([1.0, 3])) == 0.5
    assert metrics.balance(np.array([3.0, 1, 1, 1])) == pytest.approx(0.25)
    assert metrics.balance(np.ones(16)) == pytest.approx(0)
    image = torch.rand(3, 8, 8)
    assert metrics.crispness(torch.stack([image, image / 2, image])) == pytest.approx(0.5)


def test_style_loss_by_hand():
    frames, styles = torch.tensor([0.0, 1, 4]).view(3, 1, 1), torch.tensor([0.0, 4]).view(2, 1, 1)
    assert metrics.style_loss([frames], [styles]) == pytest.approx((0 + (1 + 9) / 2 + 0) / 3)


def test_efdm_keeps_ranks_and_takes_the_styles_values():
    z, styles = torch.rand(1, 2, 4, 4), torch.randn(2, 2, 4, 4)
    matched = dual_efdm(z, styles, torch.tensor([[0.0, 1]])).flatten(2)
    assert torch.equal(matched.argsort(), z.flatten(2).argsort())
    assert torch.equal(matched.sort().values[0], styles[1].flatten(1).sort().values)


def test_the_other_fid_networks_load_from_a_folder(tmp_path, monkeypatch, picture):
    """Their own weights may be out of reach, so ImageNet's stand in, in each one's layout."""
    from torchvision.models import inception_v3

    state = {k: v for k, v in weights.load_weights("inception_imagenet").items() if "Aux" not in k}
    save_file(state, tmp_path / "inception_art.safetensors")
    head = {"fc.weight": torch.zeros(1008, 2048), "fc.bias": torch.zeros(1008)}
    torch.save(state | head, tmp_path / "inception_pytorch-fid.pth")
    monkeypatch.setenv(weights.VARIABLE, str(tmp_path))
    reference, image = (
        inception_v3(aux_logits=False, init_weights=False).eval(),
        picture("cat", 96)[None],
    )
    reference.load_state_dict(state)
    reference.fc = torch.nn.Identity()
    art, standard = (metrics.inception.__wrapped__(k, CPU)(image) for k in ("art", "pytorch-fid"))
    assert torch.allclose(art, reference(image), atol=1e-3)
    assert torch.cosine_similarity(standard, metrics.inception("imagenet", CPU)(image)) > 0.7


def test_clip_loads_from_a_folder(tmp_path, monkeypatch):
    from transformers import CLIPConfig, CLIPModel

    small = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    CLIPModel(CLIPConfig(text_config=small, vision_config=small)).save_pretrained(tmp_path / "clip")
    monkeypatch.setenv(weights.VARIABLE, str(tmp_path))
    assert metrics.embedder("clip", CPU)(torch.rand(2, 3, 40, 40)).shape == (2, 512)


def test_mark_distance_by_the_long_way_round(picture):
    from torchvision.transforms import v2
    from transformers import AutoModel

    model = AutoModel.from_pretrained("facebook/dinov2-small")
    colours = v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    images = torch.stack([picture("cat", 500), picture("mosaic", 500)])
    with torch.no_grad():
        layers = model(colours(v2.Resize(448)(images)), output_hidden_states=True).hidden_states
    ours, theirs = layers[12][:, 1:]
    best = [torch.cosine_similarity(patch, theirs).max() for patch in ours]
    distance = metrics.mark_distance(*map(metrics.marks, images))
    assert distance == pytest.approx(1 - np.mean(best), abs=1e-3)


def test_warp_error_is_the_change_that_motion_does_not_explain(picture):
    scene = picture("mosaic", 96, 120)
    source = torch.stack([scene[..., 2 * i : 2 * i + 96] for i in range(4)])
    flicker = torch.tensor([0, 10, 0, 10])[:, None, None, None] / 255
    assert metrics.warp_error(source, source) < 1
    assert metrics.warp_error(source + flicker, source) == pytest.approx(10, abs=0.3)
    assert metrics.warp_error(source[:1].expand_as(source), source) > 10  # Stuck to the screen.


def test_hue_error_and_palette_distance_by_hand():
    red, grey = torch.tensor([[1.0, 0, 0], [0.5, 0.5, 0.5]]).view(2, 3, 1, 1).expand(2, 3, 64, 64)
    halves = torch.cat([red[..., :32], grey[..., 32:]], dim=2)
    chroma = (80.09**2 + 67.20**2) ** 0.5  # Red is (53.24, 80.09, 67.20) in CIELAB.
    assert metrics.hue_error(halves, grey) == pytest.approx(chroma / 2, abs=0.05)
    assert metrics.hue_error(grey / 2, grey) == pytest.approx(0, abs=0.01)
    assert metrics.palette_distance(grey, halves) == pytest.approx(0, abs=0.05)
    assert metrics.palette_distance(halves, grey) == pytest.approx(chroma / 2, abs=0.05)
