"""What CUDA refuses and the CPU allows. Each rule looks at one call, and says what is wrong."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import torch
from torch import Tensor

# These take tensors from any devices.
BETWEEN_DEVICES = {"copy_", "expand_as", "view_as", "reshape_as", "__set__", "backward", "grad"}
BETWEEN_DEVICES |= {"_has_compatible_shallow_copy_type", "broadcast_tensors", "__deepcopy__"}
# These do not take even a lone number from the host, as arithmetic does.
STRICT = {"cat", "stack", "equal", "einsum", "meshgrid", "quantile", "searchsorted", "bucketize"}
ONLY_ON_HOST = {"histogram", "histogramdd", "apply_", "map_", "numpy", "__array__"}
NOT_IN_HALF = {"linalg_eigh", "linalg_svd", "linalg_qr", "linalg_solve", "linalg_lstsq", "cdist"}
NOT_IN_HALF |= {"linalg_inv", "svd", "pca_lowrank", "quantile", "histc"}
NOT_ON_INTEGERS = {"matmul", "__matmul__", "mm", "bmm", "dot", "tensordot", "conv2d", "einsum"}
SHARED_MEMORY = 48 * 1024  # Bytes that a block of threads has for its filter's weights.


def on_card(tensor):
    return getattr(tensor.untyped_storage(), "on_card", False)


def tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, dict):
        return tensors_in(list(value.values()))
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in tensors_in(part)]
    return []


@dataclass
class Call:
    name: str
    args: tuple
    kwargs: dict

    @cached_property
    def tensors(self):
        return tensors_in([self.args, self.kwargs])

    @cached_property
    def from_host(self):
        return [tensor for tensor in self.tensors if not on_card(tensor)]

    @cached_property
    def follows_first(self):
        """Whether it runs where its first tensor is, wherever the others are."""
        indexes = self.name in ("__getitem__", "__setitem__")
        return indexes or self.name in BETWEEN_DEVICES or self.name.startswith("new_")

    @cached_property
    def runs_on_card(self):
        if self.kwargs.get("device") is not None:
            return str(self.kwargs["device"]).startswith("cuda")
        if self.name == "tensor" and not isinstance(self.args[0], Tensor):  # It reads the values.
            return False
        return any(map(on_card, self.tensors[:1] if self.follows_first else self.tensors))


def mixed_devices(call):
    if not call.runs_on_card or call.follows_first or call.kwargs.get("device") is not None:
        return None
    in_place = call.name.startswith("__i") or (call.name.endswith("_") and call.name[0] != "_")
    if in_place and not on_card(call.tensors[0]):
        return "writes the card's values into a tensor on the host"
    if any(tensor.ndim or call.name in STRICT for tensor in call.from_host):
        return "mixes tensors on the card and on the host"
    return None


def indexing(call):
    if call.name not in ("__getitem__", "__setitem__"):
        return None
    indices = [index for index in tensors_in(call.args[1]) if index.ndim]
    if not call.runs_on_card and any(map(on_card, indices)):
        return "indexes a tensor on the host by one on the card"
    values = [value for value in tensors_in(call.args[2:]) if value.ndim]
    if indices and any(on_card(value) != call.runs_on_card for value in values):
        return "scatters values from the other device"
    return None


def missing_kernel(call):
    if not call.runs_on_card:
        return None
    if call.name in ONLY_ON_HOST and not call.kwargs.get("force"):
        return "works only on the host"
    if call.kwargs.get("generator") is not None:  # A pretend card has none of its own.
        return "draws on the card from a generator on the host"
    if call.name in NOT_IN_HALF and call.tensors[0].dtype in (torch.float16, torch.bfloat16):
        return "has no kernel for half precision"
    if call.name in NOT_ON_INTEGERS and not call.tensors[0].is_floating_point():
        return "has no kernel for integers"
    return None


def steep_resize(call):
    if not (call.name == "interpolate" and call.runs_on_card and call.kwargs["antialias"]):
        return None
    radius = 2 if call.kwargs["mode"] == "bicubic" else 1
    shrinks = (
        old / new for old, new in zip(call.args[0].shape[2:], call.kwargs["size"], strict=True)
    )
    rows, columns = (1 + 2 * ceil(radius * max(1, shrink)) for shrink in shrinks)
    if 4 * (33 * rows + 32 * columns) > SHARED_MEMORY:  # As in torch's UpSampleBilinear2d.cu.
        return "shrinks too far for the card's shared memory"
    return None


RULES = mixed_devices, indexing, missing_kernel, steep_resize
