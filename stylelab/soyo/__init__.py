"""SOYO (arXiv 2503.06998): morph a video between styles with a diffusion model, untrained."""
