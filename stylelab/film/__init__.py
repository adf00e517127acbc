"""A whole clip, as a stream of frames passing through stages. Start at `stream.py`."""
