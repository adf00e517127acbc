"""Networks and their weights: diffusion backbones, and the feature networks that measure."""
