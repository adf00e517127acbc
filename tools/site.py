"""Build the course and the manual as a static site, from the stored outputs. Nothing is run.

python -m tools.site [FOLDER]
"""

import html
import json
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from sphinx.cmd.build import build_main

from tools.handout import ROOT, copy_course, drop_cells

WEB = ROOT / "tools" / "web"
STATIC = "../_static"  # Where a lesson's page finds the files of docs/stored.
FOLDED = {"code_prompt_show": "Show the solution", "code_prompt_hide": "Hide the solution"}


def as_html(notes: dict) -> str | None:
    """A video or a flip-book, for an output that has one."""
    if "video" in notes:
        return f'<video controls loop muted autoplay src="{STATIC}/{notes["video"]}"></video>'
    if "flip_book" in notes:
        book = html.escape(json.dumps(notes["flip_book"]))
        return f'<div class="flip-book" data-folder="{STATIC}" data-book="{book}"></div>'
    return None


def for_the_web(notebook: nbformat.NotebookNode) -> None:
    drop_cells(notebook, "colab")
    for cell in notebook.cells:
        if "solution" in cell.metadata.get("tags", ()):
            cell.source = cell.source.partition("\n")[2]  # Its title is for Colab.
            cell.metadata.update(tags=["hide-cell"], mystnb=FOLDED)
        for output in cell.get("outputs", ()):
            if page := as_html(output.get("metadata", {})):
                output.data, output.metadata = {"text/html": page}, {}


def build(folder: Path) -> int:
    """Sphinx's exit status. A dead link is a warning, and every warning is an error."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        copy_course(source, for_the_web)
        shutil.copy(WEB / "index.md", source)
        pages = Path(scratch, "pages")  # MyST-NB leaves a folder of its own beside this one.
        places = [source, pages, "--conf-dir", WEB, "--doctree-dir", Path(scratch, "trees")]
        status = build_main([*map(str, places), "--fail-on-warning", "--quiet"])
        if status == 0:
            shutil.copytree(pages, folder, dirs_exist_ok=True)
        return status


if __name__ == "__main__":
    sys.exit(build(Path(sys.argv[1] if len(sys.argv) > 1 else "site")))
