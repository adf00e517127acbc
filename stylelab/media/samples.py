"""The bundled photos, paintings and clips. CREDITS.md beside them has the sources."""

from pathlib import Path

from stylelab.runtime import brief_errors

PACKAGE = Path(__file__).parents[1]
# A wheel carries the data inside the package; a clone has it at the top.
DATA = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent / "data"


def samples(kind: str = "*") -> dict[str, Path]:
    """Paths by name, of one kind (photos, styles, clips, mri) or of all."""
    return {path.stem: path for path in sorted(DATA.glob(f"samples/{kind}/*.*"))}


@brief_errors()
def sample(name: str) -> Path:
    """The path of a bundled sample, such as "astronaut", "starry_night" or "bunny"."""
    if name not in (known := samples()):
        raise ValueError(f"no sample is called {name!r}; there are {', '.join(known)}")
    return known[name]
