"""Hand a UNet's self-attention layers to a policy: a function that decides who attends to what."""

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from stylelab.ops.graphs import outside_graph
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

IN_CHARGE: ContextVar[tuple[Policy, int] | None] = ContextVar("in_charge", default=None)


def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """softmax(Q K^T / sqrt(d)) V, as one fused kernel. One picture's K and V can serve a batch."""
    batch = len(q), -1, -1, -1
    return F.scaled_dot_product_attention(q, k.expand(batch), v.expand(batch))


def own_frame(layer: Layer) -> Tensor:
    """What the UNet does when left alone: each picture attends to itself."""
    return attend(layer.q, layer.k, layer.v)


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


@contextmanager
def attending(policy: Policy, t: int) -> Iterator[None]:
    """Inside this block `policy` computes the attention of every `steerable` layer."""
    token = IN_CHARGE.set((policy, t))
    try:
        yield
    finally:
        IN_CHARGE.reset(token)


def by_policy(name: str, module: Any, tokens: Tensor) -> Tensor:
    policy, t = IN_CHARGE.get() or (own_frame, 0)
    layer = Layer(name, module, tokens, t)
    return layer.output(policy(layer))


def steerable(name: str) -> Callable[..., Tensor]:
    """A processor, as diffusers calls them. Policies differ from call to call, so no graph can
    hold one."""

    def run(module: Any, tokens: Tensor, **_: Any) -> Tensor:
        return outside_graph(partial(by_policy, name, module), tokens)

    return run


def prompted(prompt: Layer) -> Callable[..., Tensor]:
    """A processor for attention to the prompt, whose keys and values are projected only once."""

    def run(module: Any, tokens: Tensor, encoder_hidden_states: Tensor, **_: Any) -> Tensor:
        text = prompt
        if encoder_hidden_states is not prompt.tokens:  # The UNet was called with another.
            text = Layer(prompt.name, module, encoder_hidden_states)
        layer = Layer(prompt.name, module, tokens)
        if text.tokens.shape[1] == 1:  # A softmax over one token is 1, whatever the query.
            return layer.output(text.v)
        return layer.output(attend(layer.q, text.k, text.v))

    return run


def install(unet: nn.Module, prompt: Tensor) -> None:
    """Give the UNet our processors. Outside `attending` it computes what it did before."""
    modules: dict[str, Any] = dict(unet.named_modules())
    for name, module in modules.items():
        if name.endswith(".attn1"):
            module.set_processor(steerable(name))
        if name.endswith(".attn2"):
            module.set_processor(prompted(Layer(name, module, prompt)))
