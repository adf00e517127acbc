"""PixelShuffler (arXiv 2410.03021): rearrange a painting's pixels until they show a photo."""
