"""What a notebook shows of an error: a sentence for a slip, and a traceback for a bug."""

import os
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

import nbformat
import pytest
from nbclient import NotebookClient

START = """
import stylelab
cat = stylelab.sample("cat")
def loss(image, content, style):
    return float("a bug of the user's own")
"""
SLIPS = {
    "stylelab.paint('cta.jpg', cat)": "FileNotFoundError: cta.jpg: no such local file",
    "stylelab.shuffle(cat, 'cta.jpg')": "cta.jpg: no such local file",
    "stylelab.morph('cta.mp4', cat)": "cta.mp4: no such local file",
    "stylelab.load_image('cta.jpg')": "cta.jpg: no such local file",
    "list(stylelab.read_frames('cta.mp4'))": "cta.mp4: no such local file",
    "stylelab.sample('cta')": "cta",
    "stylelab.save_image(stylelab.load_image(cat), 'x.pgn')": "must end in .png",
    "stylelab.paint(cat, cat, brush='wide')": "broad",
    "stylelab.load_backbone('sd15')": "the download failed: Client error '403 Forbidden'",
    "stylelab.paint(cat, cat, model='my/typo')": "it is not a folder here, and the download failed",
}
BUG = "stylelab.shuffle(cat, cat, loss=loss, method='deform', size=32)"


class RefusingHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(HTTPStatus.FORBIDDEN)

    do_HEAD = do_GET


@pytest.fixture(scope="module")
def shown(serve, tmp_path_factory):
    """For each cell, the text of its error."""
    folder, sources = tmp_path_factory.mktemp("errors"), [*SLIPS, BUG]
    cells = [nbformat.v4.new_code_cell(source) for source in (START, *sources)]
    client = NotebookClient(nbformat.v4.new_notebook(cells=cells), allow_errors=True)
    settings = {"HF_ENDPOINT": serve(RefusingHub), "HF_HOME": str(folder), "HF_HUB_OFFLINE": "0"}
    _, *cells = client.execute(cwd=folder, env=os.environ | settings).cells
    return {cell.source: "\n".join(cell.outputs[-1].traceback) for cell in cells}


@pytest.mark.parametrize(("source", "cause"), SLIPS.items())
def test_a_slip_shows_as_one_true_sentence(source, cause, shown):
    [line] = shown[source].splitlines()
    assert cause in line and "scheduler_config" not in line


def test_a_bug_in_the_users_own_loss_keeps_its_traceback(shown):
    assert "Traceback" in shown[BUG] and "a bug of the user's own" in shown[BUG]
