"""Count what a GPU would feel, with no GPU: operations, waits for the host, and bytes held."""

from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch
from weakref import WeakKeyDictionary

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import stylelab
from stylelab.models import memory
from stylelab.models.backbone import Backbone
from stylelab.models.stable_diffusion import VaeCodec
from stylelab.options import STABLE_DIFFUSION
from tests.oracles import sd15_unet

aten = torch.ops.aten
READ_BACKS = {aten._local_scalar_dense, aten.equal, aten.nonzero, aten.masked_select}
FROM_HOST = {aten.lift_fresh}  # Every tensor that is made of Python's or NumPy's numbers.
# A fused kernel reads Q, K and V, and never stores the attention matrix, as meta's stand-in would.
FUSED = patch(
    "torch.nn.functional.scaled_dot_product_attention",
    lambda q, k, v, **_: q + (k.sum() + v.sum()),
)


def tensors(nested):
    return [x for x in tree_leaves(nested) if isinstance(x, torch.Tensor)]


def waits_for_host(func, args):
    by_mask = func.overloadpacket is aten.index and any(
        x.dtype == torch.bool for x in tensors(args[1])
    )
    return by_mask or func.overloadpacket in READ_BACKS | FROM_HOST


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.count, self.waits = 0, Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.count += 1
        if waits_for_host(func, args):
            self.waits[str(func)] += 1
        return func(*args, **kwargs or {})


class Card(TorchDispatchMode):
    """The meta device as a card: the most that it and the host hold at once, and all the bytes
    that are read or written. Meta tensors have no values, so any that is asked for is true."""

    def __init__(self):
        super().__init__()
        self.live, self.on_host = WeakKeyDictionary(), WeakKeyDictionary()
        self.peak = self.host_peak = self.moved = 0

    def held(self):
        return sum(self.live.values())

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func.overloadpacket in (aten._local_scalar_dense, aten.equal) and args[0].is_meta:
            return func.overloadpacket is not aten.equal
        leaves_card = func.overloadpacket is aten._to_copy and str(kwargs.get("device")) == "cpu"
        if leaves_card and args[0].is_meta:
            result = torch.zeros((), dtype=args[0].dtype, device="cpu").expand(args[0].shape)
            self.on_host[result.untyped_storage()] = result.nbytes
            self.host_peak = max(self.host_peak, sum(self.on_host.values()))
            return result
        result = func(*args, **kwargs)
        if not func.is_view and func is not aten._unsafe_view.default:
            for x in tensors(result):
                if x.is_meta:
                    self.live[x.untyped_storage()] = x.untyped_storage().nbytes()
            self.peak = max(self.peak, self.held())
            touched = tensors([args, result])
            self.moved += sum(min(x.nbytes, x.untyped_storage().nbytes()) for x in touched)
        return result


def full_size_sd15(codec=None):
    """With random weights, on the default device."""
    from diffusers import AutoencoderKL

    if codec is None:
        blocks = [("DownEncoderBlock2D",) * 4, ("UpDecoderBlock2D",) * 4, (128, 256, 512, 512)]
        codec = VaeCodec(AutoencoderKL(3, 3, *blocks, layers_per_block=2).requires_grad_(False))
    unet, prompt = sd15_unet().half().requires_grad_(False), torch.randn(1, 77, 768).half()
    schedule = stylelab.load_backbone("pocket", "cpu", "float32").schedule
    return Backbone("sd15", STABLE_DIFFUSION, unet, codec, schedule, False, prompt)


def weight_bytes(model):
    return sum(w.nbytes for net in (model.unet, model.codec.vae) for w in net.parameters())


@contextmanager
def card_of(size, model):
    """A card of so many bytes, which holds the model already, in a host with room for anything."""
    card, room = Card(), size - weight_bytes(model)

    def free_bytes(device):
        return room - card.held() if device.type == "meta" else 1e12

    with FUSED, patch.object(memory, "free_bytes", free_bytes), card:
        yield card
