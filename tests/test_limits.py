"""A limit below the host's memory is met with its true cause, before any work."""

import subprocess
import sys

import psutil
import pytest
from PIL import Image, ImageFile

import stylelab
from stylelab import limits
from stylelab.runtime import HOST

MB = 10**6
CAT, NIGHT = stylelab.sample("cat"), stylelab.sample("starry_night")
UNDER_ULIMIT = """
import resource, sys, psutil, stylelab.api.paint, stylelab.api.shuffle
from stylelab.cli import main
limit = psutil.Process().memory_info().vms + 400_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def arrange(own, files):
        for name, text in {"own": own, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
        monkeypatch.setattr(limits, "CGROUPS", tmp_path)

    return arrange


def group(folder, limit, used):
    """A group of version 2, whose cache of files fills all the rest."""
    return {f"{folder}/memory.max": limit, f"{folder}/memory.stat": f"anon {used}\nfile {9**12}"}


@pytest.mark.parametrize(
    ("own", "files", "room"),
    [
        ("0::/", group(".", 90, 20), [70]),
        ("0::/", group(".", "max", 20), []),
        ("0::/job/step", group("job/step", "max", 5) | group("job", 50, 10), [40]),
        ("0::/out/of/sight", group(".", 90, 20) | group("other", 30, 20), [70]),
        (
            "5:cpu,cpuacct:/box\n4:memory:/box",
            {"memory/memory.limit_in_bytes": 80, "memory/memory.stat": "rss 1\ntotal_rss 30"},
            [50],
        ),
    ],
)
def test_each_group_that_holds_the_process_counts(own, files, room, cgroups):
    cgroups(own, files)
    assert list(limits.room_in_cgroups()) == room


def test_a_container_refuses_a_job_that_the_host_could_do(cgroups, tmp_path):
    cgroups("0::/", group(".", 300 * MB, 100 * MB))
    assert limits.free_bytes(HOST) == 200 * MB
    with pytest.raises(MemoryError, match="and 0.2 GB is free; try a smaller `size`"):
        stylelab.shuffle(CAT, NIGHT, tmp_path / "x.jpg", size=3000)
    assert not (tmp_path / "x.jpg").exists()


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux keeps to `ulimit -v`")
@pytest.mark.parametrize(
    ("name", "shape", "cause"),
    [
        ("shuffle", (9000, 8000), "photo.png: decoding needs about 0.9 GB of memory"),
        ("paint", (64, 64), "`ulimit -v` leaves no room to load a model"),
    ],
)
def test_what_cannot_fit_under_ulimit_is_refused_in_a_line(name, shape, cause, tmp_path):
    Image.new("RGB", shape, "teal").save(photo := tmp_path / "photo.png")
    flags = ["-o", tmp_path / "x.jpg", "--size", "64", "--device", "cpu"]
    command = [sys.executable, "-c", UNDER_ULIMIT, name, photo, NIGHT, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and cause in line


@pytest.mark.parametrize(
    "error", [MemoryError(), OSError("out of memory when reading"), RuntimeError("std::bad_alloc")]
)
def test_running_out_while_decoding_does_not_blame_the_photo(error, monkeypatch):
    def load(_):
        raise error

    monkeypatch.setattr(ImageFile.ImageFile, "load", load)
    with pytest.raises(MemoryError, match="cat.jpg: too large to decode in the free memory"):
        stylelab.load_image(CAT)


def test_a_files_name_is_not_taken_for_a_cause(tmp_path):
    photo = tmp_path / "out of memory.jpg"
    with pytest.raises(FileNotFoundError):
        stylelab.shuffle(photo, NIGHT)
    photo.write_bytes(CAT.read_bytes()[:5000])
    with pytest.raises(ValueError, match="damaged or cut short"):
        stylelab.shuffle(photo, NIGHT)
