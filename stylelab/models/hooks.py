"""Hand a UNet's self-attention layers to a policy: a function that decides who attends to what."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor, nn


@dataclass
class Layer:
    """One call of one self-attention layer.

    `q`, `k` and `v` are (batch, heads, tokens, channels). Each is projected on first use, so a
    policy that brings its own keys and values does not pay for the ones it discards.
    """

    name: str
    module: Any
    tokens: Tensor

    def heads(self, projection: nn.Module) -> Tensor:
        return projection(self.tokens).unflatten(-1, (self.module.heads, -1)).transpose(1, 2)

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


def self_attention_layers(unet: nn.Module) -> dict[str, Any]:
    """The self-attention modules by name, in the order they run (diffusers lists mid last)."""
    return {
        name: module
        for part in ("down_blocks", "mid_block", "up_blocks")
        for name, module in unet.named_modules()
        if name.startswith(part) and name.endswith(".attn1")
    }


def last_decoder_layers(unet: nn.Module, count: int = 5) -> list[str]:
    """The names of the layers that SOYO injects into."""
    decoder = [name for name in self_attention_layers(unet) if name.startswith("up_blocks")]
    return decoder[::-1][:count][::-1]


@contextmanager
def attending(layers: dict[str, Any], policy: Policy) -> Iterator[None]:
    """Inside this block `policy` computes the attention of `layers`."""

    def processor(name: str) -> Callable[..., Tensor]:
        def run(module: Any, tokens: Tensor, **_: Any) -> Tensor:
            return module.to_out[0](policy(Layer(name, module, tokens)).transpose(1, 2).flatten(2))

        return run

    originals = {name: module.processor for name, module in layers.items()}
    try:
        for name, module in layers.items():
            module.set_processor(processor(name))
        yield
    finally:
        for name, module in layers.items():
            module.set_processor(originals[name])
