"""Our own methods, on tensors."""
