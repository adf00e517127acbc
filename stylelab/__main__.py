"""The command line as a process of its own."""

import gc
import sys

from stylelab.cli import main

FULL_SWEEP_EVERY = 1000  # Collections of the younger objects. Python's own number is 10.


def is_seldom_used(importer: str | None, imported: str, _: object) -> bool:
    """diffusers imports these for models and samplers that we never load."""
    return str(importer).startswith("diffusers") and imported.startswith(("scipy", "transformers"))


def run() -> int:
    """Run the command with few full garbage collections. Searching the objects that torch and
    diffusers make on import would slow a short command."""
    youngest, younger, _ = gc.get_threshold()
    gc.set_threshold(youngest, younger, FULL_SWEEP_EVERY)
    if sys.version_info >= (3, 15):
        sys.set_lazy_imports_filter(is_seldom_used)
        sys.set_lazy_imports("all")
    for stream in filter(None, (sys.stdout, sys.stderr)):  # Windows redirects them in cp1252.
        stream.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    return main()


if __name__ == "__main__":
    sys.exit(run())
