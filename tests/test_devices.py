import pytest
import torch

import stylelab
from stylelab.runtime import explaining_memory_errors, pick_device

GPUS = [d for d in ("cuda", "mps") if getattr(torch, d).is_available()]
NO_GPU = pytest.param("cuda", marks=pytest.mark.skip(reason="needs a GPU"))


@pytest.mark.parametrize("device", ["cpu", *(GPUS or [NO_GPU])])
def test_no_tensor_is_made_on_the_default_device(device, picture, monkeypatch):
    """With `meta` as the default, a tensor made without naming its device breaks the run."""
    content, styles = picture("cat", 48), [picture("mosaic", 48), picture("woodcut", 48)]
    shuffles = [
        {"method": method, "loss": loss, "steps": 2 if method == "deform" or loss != "mi" else None}
        for method in ("sort", "patch", "deform")
        for loss in ("mi", "mi+lpips", "mi+style")
    ]
    step = torch.optim.Adam.step

    def step_on_cpu(self):  # torch 2.10 makes Adam's own step counter on the default device.
        with torch.device("cpu"):
            return step(self)

    monkeypatch.setattr(torch.optim.Adam, "step", step_on_cpu)
    with torch.device("meta"):
        images = [
            stylelab.shuffle(content, styles[0], device=device, **how).image for how in shuffles
        ]
        for preset in ("default", "paper"):
            how = {"model": "pocket", "preset": preset, "frames": 3, "steps": 2, "device": device}
            images += stylelab.morph(content.to(device), styles, mask=content, **how).frames
        moving = torch.stack([content.roll(shift, 2) for shift in range(4)])
        images += stylelab.morph(moving.to(device), styles[0], device=device).frames
        how = {"mask": content, "keep_colours": True, "device": device}
        images.append(stylelab.paint(content, picture("woodcut", 256), **how).image)
    assert all(image.is_cpu and image.std() > 0.01 for image in images)


def test_a_missing_device_is_named():
    with pytest.raises(ValueError, match="no cuda:99 device.*device='cpu'"):
        pick_device("cuda:99")


def test_running_out_of_memory_suggests_a_smaller_size():
    with pytest.raises(MemoryError, match="smaller `size`"), explaining_memory_errors():
        torch.empty(2**60, dtype=torch.uint8)
