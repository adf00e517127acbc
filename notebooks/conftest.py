"""Under nbmake, each lesson's folded solutions run after it, in the same kernel."""

import re

import nbformat
import pytest

SOLUTION = re.compile(r"<details>.*?```python\n(.*?)```.*?</details>", re.DOTALL)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    read, opened = nbformat.read, []

    def with_solutions(*args, **kwargs):
        notebook = read(*args, **kwargs)
        prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        notebook.cells += [nbformat.v4.new_code_cell(code) for code in SOLUTION.findall(prose)]
        opened.append(notebook)
        return notebook

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nbformat, "read", with_solutions)
        result = yield
    assert opened, "nbmake no longer reads through nbformat.read, so no solution was run"
    return result
