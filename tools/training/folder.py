"""The output folder: a backbone that `--model` loads, and a checkpoint to carry on from."""

import hashlib
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from stylelab.media.files import DRAFT, existing_file, scratch_for, writing
from tools.training.architecture import build_scheduler
from tools.training.learner import Learner

CHECKPOINT = "checkpoint.pt"

Settings = dict[str, Any]  # What must not change between runs, under the name an error gives it.


def fingerprint(paths: Iterable[Path]) -> str:
    """Of the files' contents, so that they may be moved between one run and the next."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(existing_file(path).read_bytes())
    return digest.hexdigest()


def read_checkpoint(folder: Path, settings: Settings) -> dict[str, Any] | None:
    """None for a new folder. Raises, having changed nothing, if training cannot go on there."""
    path = folder / CHECKPOINT
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder}: a file, where a folder is needed")
    if not path.exists():
        if any(not entry.name.startswith(DRAFT) for entry in folder.glob("*")):
            raise FileExistsError(f"{folder}: holds other files; choose a new folder")
        return None
    try:
        checkpoint = torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # A broken pickle can raise nearly anything.
        raise ValueError(f"{path}: damaged, or not a checkpoint; choose a new folder") from error
    if not isinstance(checkpoint, dict) or checkpoint.keys() != {"settings", "step", "learner"}:
        raise ValueError(
            f"{path}: written by another version of the trainer, so it cannot be resumed; "
            f"choose a new folder, adding --from {folder} to build on its weights"
        )
    for name, value in settings.items():
        if checkpoint["settings"].get(name) != value:
            raise ValueError(
                f"{path}: that run had other settings ({name}); "
                "repeat its command, or choose a new folder"
            )
    return checkpoint


def prepare(folder: Path) -> None:
    """Fail now, and not at the first checkpoint, if the folder cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_for(folder / CHECKPOINT) as scratch:
            (scratch / "trial").touch()
    except OSError as error:
        raise OSError(f"{folder}: cannot be written ({error.strerror}); choose another") from error


def save(folder: Path, learner: Learner, settings: Settings, step: int) -> None:
    """The checkpoint goes first: a folder without one would be refused as somebody else's."""
    with writing(folder / CHECKPOINT, force=True) as draft, draft.open("wb") as file:
        torch.save({"settings": settings, "step": step, "learner": learner.state_dict()}, file)
    export(folder, learner)


def export(folder: Path, learner: Learner) -> None:
    unet = deepcopy(learner.average).half().to("cpu", memory_format=torch.contiguous_format)
    unet.register_to_config(_name_or_path="")  # Or the config would name a path on this machine.
    with writing(folder / "unet", force=True) as draft:
        unet.save_pretrained(draft)
    with writing(folder / "scheduler", force=True) as draft:
        build_scheduler().save_pretrained(draft)
    with writing(folder / "codec.safetensors", force=True) as draft:
        save_file(learner.parts()["codec"].state_dict(), draft)
