"""PixelShuffler (arXiv 2410.03021): rearrange a painting's pixels until they show a photo.

In the paper's order: `unet` and `field` (3.2), `information` (3.3), `deform` (3.4), `losses` (3.6).
"""
