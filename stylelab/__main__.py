"""The command line as a process of its own."""

import gc
import sys

from stylelab.cli import main

FULL_SWEEP_EVERY = 1000  # Collections of the younger objects. Python's own number is 10.


def run() -> int:
    """Importing torch and diffusers makes a great many lasting objects. Searching them for garbage
    as they arrive, and again on exit, would take a third of a short command's time."""
    youngest, younger, _ = gc.get_threshold()
    gc.set_threshold(youngest, younger, FULL_SWEEP_EVERY)
    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(run())
