"""Files in, upright sRGB tensors out, and back again."""
