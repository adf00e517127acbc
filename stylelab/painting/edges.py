"""Keep a painting's layout out of the result.

A convolution pads with zeros, and from those a UNet can tell where in the picture it is. Queries
near the top then find the keys near the top, and the painting's ceiling lands on a sitter's hair.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def repeating_edges(unet: nn.Module) -> Iterator[None]:
    """Inside this block the UNet's convolutions pad by repeating the edge."""
    convolutions = [module for module in unet.modules() if isinstance(module, nn.Conv2d)]
    originals = {conv: conv.padding_mode for conv in convolutions if any(conv.padding)}
    try:
        for conv in originals:
            conv.padding_mode = "replicate"
        yield
    finally:
        for conv, mode in originals.items():
            conv.padding_mode = mode
