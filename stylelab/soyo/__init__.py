"""SOYO (arXiv 2503.06998): morph a video between styles with a diffusion model, untrained.

In the paper's order: `ddim` (3.1), `attention` (3.2), `adain` (3.3) and `asdm` (3.4).
`pipeline` puts them together, as its Fig. 3 does.
"""
