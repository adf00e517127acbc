"""Our own ways to rearrange a painting's pixels: by rank, and by patches."""
