"""Rerun notebooks and store their outputs, without anything that belongs to one machine or run.

python -m tools.refresh [NOTEBOOK ...]

GitHub can show neither widgets nor videos. Each of ours comes with a picture, which stays in the
notebook; the videos and the explorers' flip-books go to docs/stored, for the site.
"""

import base64
import io
import re
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

from stylelab.view.widgets import REMINDER

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
STORED = ROOT / "docs" / "stored"
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
WIDGET = "application/vnd.jupyter.widget-view+json"
PROGRESS = re.compile(r"(?m)^(.*(\r|, about \d).*| +)$\n?")  # Bars, and guesses at the time.
PAGE_QUALITY = 55


def executed(path: Path, folder: Path, annotate: str) -> nbformat.NotebookNode:
    """Run it in `folder`, with that function of `tools.explorers` called on each explorer."""
    notebook, start = nbformat.read(path, 4), time.perf_counter()
    setup = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); import tools.explorers, stylelab.view; "
        f"stylelab.view.widgets.annotate = tools.explorers.{annotate}"
    )
    how = {"coalesce_streams": True, "resources": {"metadata": {"path": folder}}}
    NotebookClient(
        notebook, extra_arguments=[f"--IPKernelApp.code_to_run={setup}"], **how
    ).execute()
    print(f"{path.name}: {time.perf_counter() - start:.0f} s", flush=True)
    return notebook


def store_video(output: nbformat.NotebookNode, name: str) -> None:
    data = output.data.pop("text/html").partition("base64,")[2].partition('"')[0]
    output.metadata["video"] = f"{name}.mp4"
    (STORED / output.metadata["video"]).write_bytes(base64.b64decode(data))


def store_pages(book: dict, name: str) -> None:
    for control, chapter in book.items():
        for number, page in enumerate(chapter["pages"]):
            picture = Image.open(io.BytesIO(base64.b64decode(page[1])))
            page[1] = f"{name}-{control}-{number}.webp"
            picture.save(STORED / page[1], quality=PAGE_QUALITY)


def stored(outputs: list[nbformat.NotebookNode], name: str) -> list[nbformat.NotebookNode]:
    kept = []
    for output in outputs:
        data = output.get("data", {})
        if output.get("name") == "stderr":
            print(f"{name} showed a red box: {output.text[:200]}")
        elif output.output_type == "stream":
            output.text = PROGRESS.sub("", output.text)
            kept += [output] if output.text else []
        elif WIDGET not in data and data.get("text/html") != REMINDER:
            if data.get("text/html", "").startswith("<video"):
                store_video(output, name)
            store_pages(output.metadata.get("flip_book", {}), name)
            kept.append(output)
    return kept


def refresh(path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:  # So that no benchmark finds an earlier run.
        notebook = executed(path, Path(scratch), "flip_book")
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    lesson = path.name.partition("_")[0]
    for outdated in STORED.glob(f"{lesson}-*"):
        outdated.unlink()
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        if cell.cell_type == "code":
            cell.outputs = stored(cell.outputs, f"{lesson}-{cell.execution_count}")
    nbformat.write(notebook, path)


if __name__ == "__main__":
    STORED.mkdir(exist_ok=True)
    for name in sys.argv[1:] or NOTEBOOKS:
        refresh(Path(name))
