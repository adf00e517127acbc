"""A pretend CUDA card, like Colab's T4, that gives real numbers.

Every tensor stays on the CPU. Those that would be on the card have a tag on their storage, which
views share, and every call of torch is held to CUDA's rules.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from stylelab import runtime
from tests.card.rules import RULES, Call, on_card, tensors_in

CARD = torch.device("cuda", 0)
TELLS_DEVICE = {"device": CARD, "is_cuda": True, "is_cpu": False}
SLOW_IN_HALF = {"conv2d", "conv_transpose2d", "linear", "matmul", "scaled_dot_product_attention"}
ANSWERS = {
    "torch.cuda.device_count": 1,
    "torch.cuda.current_device": 0,
    "torch.cuda.get_device_name": "a pretend card",
    "torch.cuda.is_bf16_supported": False,
    "torch.cuda.mem_get_info": (14e9, 15e9),
    "torch.cuda.memory_allocated": 0,
    "torch.cuda.memory_reserved": 0,
    "torch.cuda.max_memory_allocated": 0,
    "torch.cuda.reset_peak_memory_stats": None,
    "torch.cuda._lazy_init": None,
    "torch.accelerator.synchronize": None,
    # Graphs have a stand-in of their own, in tests/ops/test_graphs.py.
    "stylelab.pixelshuffler.deform.has_graphs": False,
    "stylelab.check.has_graphs": False,
}


def tagged(tensor):
    tensor.untyped_storage().on_card = True
    return tensor


def attribute(getter, tensor):
    name = getter.__self__.__name__
    if name in TELLS_DEVICE and on_card(tensor):
        return TELLS_DEVICE[name]
    value = getter(tensor)
    return tagged(value) if isinstance(value, Tensor) and on_card(tensor) else value


def moved(tensor, *args, copy=False, **kwargs):
    """`Tensor.to`. A change of device makes a copy, so that the original keeps its place."""
    device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
    to_card = device.type == "cuda" if device else on_card(tensor)
    if args and isinstance(args[0], Tensor):
        to_card = on_card(args[0])
    copy = copy or to_card != on_card(tensor)
    result = tensor.to(dtype=dtype, copy=copy, memory_format=layout or torch.preserve_format)
    return tagged(result) if to_card else result


MOVES = {
    Tensor.to: moved,
    Tensor.type_as: moved,
    Tensor.cpu: lambda tensor: moved(tensor, "cpu"),
    Tensor.cuda: lambda tensor, *_: moved(tensor, CARD),
}


def computed(function, call):
    """The result of a call on the card."""
    args, kwargs = call.args, call.kwargs
    if "device" in kwargs:
        kwargs = kwargs | {"device": "cpu"}
    if call.name in SLOW_IN_HALF and all(x.dtype == torch.float16 for x in call.tensors):
        args, kwargs = tree_map_only(Tensor, Tensor.float, (args, kwargs))
        return tagged(function(*args, **kwargs).half())
    if call.name in ("as_tensor", "asarray") and (call.from_host or not call.tensors):
        return tagged(function(*args, **kwargs).clone())  # It would share the host's memory.
    result = function(*args, **kwargs)
    for tensor in tensors_in(result):
        if not any(tensor.untyped_storage() is x.untyped_storage() for x in call.from_host):
            tagged(tensor)
    return result


class PretendCard(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = 0
        self.faults = []  # Kept, since an explorer or a check may swallow the error.

    def __torch_function__(self, function, types, args=(), kwargs=None):
        call = Call(function.__name__, args, kwargs or {})
        if call.name == "__get__":
            return attribute(function, *args)
        if function in MOVES:
            return MOVES[function](*args, **call.kwargs)
        for rule in RULES:
            if fault := rule(call):
                self.faults.append(f"{call.name} {fault}")
                raise RuntimeError(self.faults[-1])
        if not call.runs_on_card:
            return function(*args, **call.kwargs)
        self.calls += 1
        return computed(function, call)


@contextmanager
def pretend_card():
    """Inside, `auto` finds the card. Leaving fails if any call broke its rules."""
    import diffusers.models.unets.unet_2d_condition  # noqa: F401  It asks after cards on import.

    with ExitStack() as stack:
        for name, answer in ANSWERS.items():
            stack.enter_context(patch(name, lambda *_, answer=answer, **__: answer))
        runtime.best_device.cache_clear()
        stack.callback(runtime.best_device.cache_clear)
        card = stack.enter_context(PretendCard())
        assert runtime.pick_device() == CARD
        card.calls = 0
        yield card
    assert not card.faults, card.faults
