"""Small operations on tensors: resizing, warping, patches and statistics."""
