import subprocess

import pytest

from stylelab.media import ffmpeg


@pytest.fixture
def launched(monkeypatch):
    """Every FFmpeg process that the test has started so far."""
    processes = []

    def launch(*arguments, **options):
        processes.append(subprocess.Popen(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(ffmpeg, "Popen", launch)
    return processes
