"""Hand a UNet's self-attention layers to a policy: a function that decides who attends to what."""

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stylelab.options import PAPER


@dataclass
class Layer:
    """One call of one self-attention layer.

    `q`, `k` and `v` are (batch, heads, tokens, channels). Each is projected on first use, so a
    policy that brings its own keys and values does not pay for the ones it discards.
    """

    name: str
    module: Any
    tokens: Tensor
    t: int = 0  # The timestep that the UNet was called with.
    # A policy that is given to `injection` also gets these.
    styles: "Layer | None" = None  # The same layer as the styles met it, with them as its batch.
    weights: Tensor | None = None  # Their shares: (styles, batch, 1, tokens or 1, 1).

    def output(self, by_head: Tensor) -> Tensor:
        """What the layer adds to its input, given each head's attention."""
        return self.module.to_out[0](by_head.transpose(1, 2).flatten(2))

    def heads(self, projection: nn.Module) -> Tensor:
        by_head = projection(self.tokens).unflatten(-1, (self.module.heads, -1))
        return by_head.transpose(1, 2)

    @cached_property
    def q(self) -> Tensor:
        return self.heads(self.module.to_q)

    @cached_property
    def k(self) -> Tensor:
        return self.heads(self.module.to_k)

    @cached_property
    def v(self) -> Tensor:
        return self.heads(self.module.to_v)


Policy = Callable[[Layer], Tensor]


def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """softmax(Q K^T / sqrt(d)) V, as one fused kernel. One picture's K and V can serve a batch."""
    batch = len(q), -1, -1, -1
    return F.scaled_dot_product_attention(q, k.expand(batch), v.expand(batch))


def per_token(maps: Tensor, count: int | None = None) -> Tensor:
    """Maps over the latents, (N, C, h, w), as their means over a layer's `count` tokens:
    (N, 1, count, C). Each level of the UNet has half the sides of the last, rounded up."""
    while count and maps[0, 0].numel() > count:
        maps = F.avg_pool2d(maps, 2, ceil_mode=True)
    return maps.flatten(2).mT[:, None]


def own_frame(layer: Layer) -> Tensor:
    """What the UNet does when left alone: each picture attends to itself."""
    return attend(layer.q, layer.k, layer.v)


def dilated(layer: Layer, keys: int) -> Tensor:
    """A quicker `own_frame`, in which a token sees only every n-th, itself among them."""
    output, stride = torch.empty_like(layer.q), ceil(layer.q.shape[2] / keys)
    for first in range(stride):
        some = (x[:, :, first::stride] for x in (layer.q, layer.k, layer.v))
        output[:, :, first::stride] = attend(*some)
    return output


def in_layers(names: Container[str], inside: Policy, elsewhere: Policy) -> Policy:
    def policy(layer: Layer) -> Tensor:
        return inside(layer) if layer.name in names else elsewhere(layer)

    return policy


def self_attention_layers(unet: nn.Module) -> dict[str, Any]:
    """The self-attention modules by name, in the order they run (diffusers lists mid last)."""
    found = {name: module for name, module in unet.named_modules() if name.endswith(".attn1")}
    parts = "down_blocks", "mid_block", "up_blocks"
    return {name: found[name] for part in parts for name in found if name.startswith(part)}


def last_decoder_layers(unet: nn.Module, count: int = PAPER.layers) -> list[str]:
    """The names of the layers that SOYO injects into."""
    decoder = [name for name in self_attention_layers(unet) if name.startswith("up_blocks")]
    return decoder[-count:] if count else []


@dataclass
class Processor:
    """A diffusers attention processor. It hands self-attention to the policy of each UNet call,
    and in cross-attention it projects the empty prompt only once."""

    prompt: Layer

    def __call__(
        self, _: Any, tokens: Tensor, policy: Policy = own_frame, t: int = 0, **given: Any
    ) -> Tensor:
        layer = replace(self.prompt, tokens=tokens, t=t)
        if (context := given.get("encoder_hidden_states")) is None:
            return layer.output(policy(layer))
        text = self.prompt if context is self.prompt.tokens else replace(layer, tokens=context)
        if context.shape[1] == 1:  # A softmax over one token is 1, whatever the query.
            return layer.output(text.v)
        return layer.output(attend(layer.q, text.k, text.v))


def install(unet: Any, prompt: Tensor) -> None:
    """Give the UNet our processors. Without a policy it computes what it did before."""
    for name, module in list(unet.named_modules()):
        if name.endswith((".attn1", ".attn2")):
            module.set_processor(Processor(Layer(name, module, prompt)))


@contextmanager
def repeating_edges(unet: nn.Module) -> Iterator[None]:
    """Make the UNet's convolutions pad with the edge. From zeros it can tell where in the picture
    it is, so a query near the top finds keys near the top, and copies the painting's layout."""
    convolutions = [module for module in unet.modules() if isinstance(module, nn.Conv2d)]
    originals = {conv: conv.padding_mode for conv in convolutions if any(conv.padding)}
    try:
        for conv in originals:
            conv.padding_mode = "replicate"
        yield
    finally:
        for conv, mode in originals.items():
            conv.padding_mode = mode
