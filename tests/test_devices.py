import pytest
import torch

import stylelab
from stylelab import check, runtime
from stylelab.api import shuffle
from stylelab.cli import main
from stylelab.limits import free_bytes
from stylelab.models.hooks import own_frame
from stylelab.runtime import explaining_memory_errors, pick_device
from stylelab.soyo import attention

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


@pytest.fixture
def undecided():
    runtime.best_device.cache_clear()
    yield
    runtime.best_device.cache_clear()


@pytest.mark.usefixtures("undecided")
def test_a_card_that_torch_cannot_use_is_passed_over_in_one_line(monkeypatch, capsys):
    def no_kernel(*_, device):
        if device != "cpu":
            raise RuntimeError("CUDA error: no kernel image is available\nFor debugging, pass")
        return torch.tensor(1)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert pick_device().type == pick_device().type == "cpu"
    [line] = "".join(capsys.readouterr()).splitlines()
    assert "(CUDA error: no kernel image is available), so the CPU is used" in line
    with pytest.raises(ValueError, match="no kernel image.*device='cpu'"):
        pick_device("cuda")


@pytest.mark.usefixtures("undecided")
def test_auto_takes_the_cpu_on_a_mac(monkeypatch):
    monkeypatch.setattr(runtime, "fault_of", lambda _: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.mps, "device_count", lambda: 1)
    assert (pick_device().type, pick_device("mps").type) == ("cpu", "mps")


@pytest.fixture
def small_check(monkeypatch, tmp_path):
    for name, value in {"CPU_SIZE": 96, "CPU_STEPS": 5, "SMALL": 48, "DEFORM_STEPS": 10}.items():
        monkeypatch.setattr(check, name, value)
    return lambda: (main(["check", "-o", str(tmp_path)]), (tmp_path / "report.txt").read_text())


def test_check_passes_here_and_shows_its_pictures(small_check, tmp_path):
    status, report = small_check()
    assert status == 0 and torch.__version__.split("+")[0] in report
    assert ("skipped  deform as a graph" in report) == ("cuda" not in GPUS)
    assert stylelab.load_image(tmp_path / "contact_sheet.jpg").std() > 0.1


def test_check_does_not_compare_the_cpu_with_itself(pocket):
    passed, reason = check.Checks(pocket, 48, 2).agreement()
    assert passed is None and "nothing to compare" in reason


def test_check_fails_on_a_part_that_does_nothing_or_raises(small_check, monkeypatch):
    def missing(*_, **__):
        raise NotImplementedError("no such operation on this device")

    monkeypatch.setattr(attention, "injection", lambda *_, **__: own_frame)
    monkeypatch.setattr(shuffle, "deform", missing)
    status, report = small_check()
    assert status == 1 and "pass     AdaIN" in report
    assert "FAIL     Injection" in report and "FAIL     deform: NotImplementedError" in report


@pytest.mark.usefixtures("undecided")
def test_a_cards_free_memory_has_torchs_reserve(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(runtime, "fault_of", lambda _: None)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (5, 9000))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 21)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 1)
    assert pick_device() == pick_device("cuda:0") and free_bytes(pick_device()) == 25
