"""Run the FFmpeg program. In a command, a string is options and a Path is one local file."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, Popen
from threading import Thread
from typing import Any

from imageio_ffmpeg import get_ffmpeg_exe

NO_TAGS = "-map_metadata -1 -map_chapters -1"
SCALER = "flags=bicubic+accurate_rnd+full_chroma_int"


@contextmanager
def running(*command: str | Path, fault: str = "") -> Iterator[Any]:
    """The process, which ends with the block and then has a `log`. If it fails, that is a
    ValueError where an input's `fault` is named, and otherwise an OSError."""
    arguments = [get_ffmpeg_exe(), "-nostdin", "-hide_banner", "-nostats", "-v", "level+info"]
    for part in command:
        arguments += [f"file:{part}"] if isinstance(part, Path) else part.split()
    # With Python's signal settings, a file that grows too large is an error and not a crash.
    process: Any = Popen(arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, restore_signals=False)
    log: list[bytes] = []
    # Unbuffered, since Python aborts at exit if a thread still holds a buffer's lock.
    listener = Thread(target=lambda: log.append(process.stderr.raw.readall()), daemon=True)
    try:
        listener.start()  # FFmpeg would stall once the pipe of its log was full.
        yield process
        process.wait()
    finally:
        process.kill()
        with suppress(OSError, RuntimeError), process:  # This closes the pipes.
            listener.join(0 if sys.is_finalizing() else None)
    text = b"".join(log).decode(errors="replace")
    # Up to this line FFmpeg quotes the input's name and tags, which can imitate any other line.
    process.preamble, _, process.log = text.rpartition("Stream mapping:")
    if process.returncode:
        errors = re.findall(r"\[(?:error|fatal)\] .*: ([^\r\n]*)", text)
        cause = ", ".join([*errors[-1:], f"FFmpeg's status {process.returncode}"])
        raise ValueError(f"{fault} ({cause})") if fault else OSError(cause)


def run(*command: str | Path, feed: Iterable[bytes] = (), fault: str = "") -> tuple[bytes, str]:
    """The output and the log of a command that takes in all of `feed` before it answers."""
    with running(*command, fault=fault) as process:
        for chunk in feed:
            try:
                process.stdin.write(chunk)
            except OSError:  # The log says why it stopped reading.
                break
        with suppress(OSError):
            process.stdin.close()
        output = process.stdout.read()
    return output, process.log
