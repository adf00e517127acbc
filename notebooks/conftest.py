"""Under nbmake, each exercise's check must pass its solution, leave its stub alone, and fail the
wrong answer that is kept in the stub's metadata. STYLELAB_PRETEND_CARD=1 runs it all on the
pretend card."""

import os

import nbformat
import pytest

TRIAL = """
from stylelab.view.exercises import NOT_WRITTEN
assert exercise.fault({name}) == NOT_WRITTEN
{wrong}
assert exercise.fault({name}).startswith("Not yet")
assert exercise.fault(solution) is None, exercise.fault(solution)
"""
ON_CARD = """
import sys
sys.path.append({root!r})
from tests.card.pretend import pretend_card
pretending = pretend_card()
pretending.__enter__()
"""
OFF_CARD = "pretending.__exit__(None, None, None)"


def trials(notebook):
    for cell in notebook.cells:
        if "exercise" in cell.metadata.get("tags", ()):
            name = cell.source.removeprefix("def ").partition("(")[0]
            yield nbformat.v4.new_code_cell(TRIAL.format(name=name, wrong=cell.metadata.wrong))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    read, opened = nbformat.read, []

    def with_trials(*args, **kwargs):
        notebook = read(*args, **kwargs)
        notebook.cells += list(trials(notebook))
        if os.environ.get("STYLELAB_PRETEND_CARD"):
            start = ON_CARD.format(root=str(item.config.rootpath))
            first, last = map(nbformat.v4.new_code_cell, (start, OFF_CARD))
            notebook.cells = [first, *notebook.cells, last]
        opened.append(notebook)
        return notebook

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nbformat, "read", with_trials)
        result = yield
    assert opened, "nbmake no longer reads through nbformat.read, so no exercise was tried"
    return result
