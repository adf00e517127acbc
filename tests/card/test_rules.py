"""The pretend card refuses what a real one refuses, and no more. A real one is the oracle."""

import pytest
import torch
import torch.nn.functional as F

import stylelab
from stylelab.ops import resize
from stylelab.painting import painter

REFUSED = [
    "there + here",
    "there[0].t() @ here",
    "torch.stack([there.sum(), here.sum()])",
    "here.add_(there.sum())",
    "here[there[0].long()]",
    "there.__setitem__(here > 0, here.flatten())",
    "there[1:].numpy()",
    "there.long() @ there.long()",
    "torch.linalg.eigh(there.half())",
    "torch.rand(2, device='cuda', generator=torch.Generator())",
    "torch.nn.Linear(2, 2).to('cuda')(here)",
    "there.new_zeros(2) + torch.zeros(2)",
    "shrink(there, 48, 'bicubic')",
    "shrink(there, 95, 'bilinear')",
]
ALLOWED = [
    "there + here.sum()",
    "there[here[0].long()]",
    "here.copy_(there) + torch.ones(2)",
    "there.cpu().numpy()",
    "(here.to(there) + there, here + torch.ones(2))",
    "torch.as_tensor(here, device='cuda') + there, here.numpy()",
    "torch.tensor([there.sum(), there.sum()]) + here",
    "torch.nn.Linear(2, 2).to('cuda')(there)",
    "shrink(there, 46, 'bicubic')",
    "shrink(there, 93, 'bilinear')",
]


def shrink(like, times, mode):
    image = like.new_ones(1, 1, 8 * times, 8 * times)
    return F.interpolate(image, (8, 8), mode=mode, antialias=True)


def refuses(card, work):
    try:
        work()
    except (RuntimeError, TypeError):
        assert card is None or card.faults.pop()
        return True
    return False


@pytest.mark.parametrize("code", REFUSED + ALLOWED)
def test_the_card_keeps_cudas_rules(code, card):
    names = {"here": torch.ones(2, 2), "there": torch.ones(2, 2, device="cuda")}
    assert refuses(card, lambda: eval(code, globals(), names)) == (code in REFUSED)


def test_a_planted_mix_up_is_caught(card, picture, monkeypatch):
    def morph():
        stylelab.morph(picture("cat", 32), picture("mosaic", 32), frames=1, progress=False)

    assert not refuses(card, morph)
    monkeypatch.setattr(painter, "skin_map", lambda images: torch.ones(images.shape))
    assert refuses(card, morph)


def test_a_steep_resize_needs_its_stages(card, monkeypatch):
    def work():
        resize.resize(torch.ones(1, 2000, 2000, device="cuda"), (1, 1))

    assert not refuses(card, work)
    monkeypatch.setattr(resize, "MOST_SHRINK", 10**6)
    assert refuses(card, work)
