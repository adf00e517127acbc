"""`make setup`, with interpreters that only pretend to make a .venv and to install into it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt" or not shutil.which("make"), reason="needs make")

# Like the real venv, it leaves an existing .venv its Python unless it is told to clear it.
FAKE_PYTHON = """#!/bin/sh
case "$1 $2" in
"-c "*) exec "{real}" -S -c "import sys; sys.version_info = 3, {minor}; sys.version = {minor}; $2";;
"-m venv")
    if [ "$3" = --clear ]; then rm -rf .venv; fi
    mkdir -p .venv/bin
    [ -e .venv/bin/python ] || cp "$0" .venv/bin/python;;
"-m ensurepip") touch .venv/pip;;
"-m pip") [ -e .venv/pip ] && echo 3.{minor} >> .venv/installed;;
esac
"""


def fake_python(name, minor):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(FAKE_PYTHON.format(real=sys.executable, minor=minor))
    path.chmod(0o755)


def setup(*arguments):
    environment = {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}
    command = ["make", "setup", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def installed_with():
    return Path(".venv/installed").read_text().split()


@pytest.fixture(autouse=True)
def mac(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[1] / "Makefile", tmp_path)
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").touch()
    fake_python("bin/python3", 9)
    fake_python("bin/python3.12", 12)


@pytest.mark.parametrize("arguments", [[], ["PYTHON=python3"], ["PYTHON=no-such-python"]])
def test_an_old_or_missing_python_is_refused_before_anything_is_made(arguments):
    result = setup(*arguments)
    assert result.returncode and "is not Python 3.12 or newer" in result.stderr
    assert not Path(".venv").exists()


def test_a_new_enough_python3_needs_no_naming():
    fake_python("bin/python3", 15)
    assert setup().returncode == 0 and installed_with() == ["3.15"]


def test_a_retry_replaces_the_old_python():
    fake_python(".venv/bin/python", 9)
    assert setup().returncode
    assert setup("PYTHON=python3.12").returncode == 0 and installed_with() == ["3.12"]


def test_new_dependencies_go_into_the_same_venv_without_naming_its_python_again():
    setup("PYTHON=python3.12")
    os.utime(".venv/.ready", (0, 1e9))
    assert setup().returncode == 0 and installed_with() == ["3.12", "3.12"]


def test_a_half_made_venv_is_finished():
    fake_python(".venv/bin/python", 12)
    assert setup().returncode == 0 and installed_with() == ["3.12"]
