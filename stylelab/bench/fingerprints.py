"""A hash of a function and of all that it refers to, so that an edited method is run again.

It reads the code as loaded, not the files, since a notebook's functions have none.
"""

import dis
import hashlib
import re
import sys
from collections.abc import Iterator
from functools import cache, cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from inspect import getattr_static, isfunction
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from PIL.Image import Image
from torch import Tensor, nn

from stylelab.media.samples import DATA
from stylelab.runtime import digest

ADDRESS = re.compile(r" at 0x\w+")  # In a repr. It differs from run to run.
INSTALLED = re.compile(r"(site|dist)-packages")
# Whether two equal values of these types are one object is an accident of the interpreter.
IMMUTABLE = (str, bytes, int, float, tuple, frozenset, CodeType, type(None))


@cache
def is_editable(module: str | None) -> bool:
    """Whether this is stylelab's code or the user's. Installed libraries are not looked into."""
    package = (module or "__main__").partition(".")[0]
    if package in ("stylelab", "__main__"):
        return True
    if package in sys.stdlib_module_names:
        return False
    if package in sys.modules:
        return not INSTALLED.search(repr(sys.modules[package]))
    spec = find_spec(package)
    return spec is not None and not INSTALLED.search(repr(spec))


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


def enclosed_by(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # The enclosing function has not set this variable yet.
            continue


def named_by(function: FunctionType) -> Iterator[Any]:
    """The values that a function takes from around it, and what it uses of those modules."""
    steps = list(instructions(function.__code__))
    loaded = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    imported = [step.argval for step in steps if step.opname == "IMPORT_NAME"]
    names = dict.fromkeys(step.argval for step in steps if step.opcode in dis.hasname)
    values = [function.__globals__.get(name) for name in loaded]
    values += enclosed_by(function)
    values += [import_module(name) for name in imported if name and is_editable(name)]
    searched = set()
    for value in values:  # The list grows, as `a.b.c` leads from one module to the next.
        if not isinstance(value, ModuleType):
            yield value
        elif is_editable(value.__name__) and value not in searched:
            searched.add(value)
            values += [getattr(value, name, None) for name in names]


def members_of(kind: type) -> list[Any]:
    """A class's methods and constants, without what Python itself files there."""
    members = vars(kind).items()
    return [value for name, value in members if isfunction(value) or not name.startswith("__")]


def parts_of(thing: Any) -> list[Any] | None:
    """What decides how a thing behaves, or None if its text says it all."""
    match thing:
        case list() | tuple():
            return list(thing)
        case dict():
            return list(thing.items())
        case set() | frozenset():
            return sorted(thing, key=repr)
        case CodeType():
            return [thing.co_code, thing.co_consts, thing.co_names]
        case partial():
            return [thing.func, thing.args, thing.keywords]
        case MethodType():
            return [thing.__func__, thing.__self__]
        case property():
            return [thing.fget]
        case cached_property():
            return [thing.func]
        case FunctionType() if is_editable(thing.__globals__.get("__name__")):
            return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *named_by(thing)]
        case type():
            return [*thing.__bases__, *members_of(thing)] if is_editable(thing.__module__) else None
    if getattr_static(thing, "__wrapped__", None) is not None:  # By a library's decorator.
        return [thing.__wrapped__]
    if isinstance(thing, nn.Module) or is_editable(type(thing).__module__):
        return [type(thing), getattr(thing, "__dict__", repr(thing))]
    return None


def text_of(thing: object) -> str:
    if isinstance(thing, Tensor):
        return digest(thing.detach(), thing.shape)
    if isinstance(thing, np.ndarray | Image):
        return hashlib.sha256(thing.tobytes()).hexdigest()
    # Moving the project to another folder changes no result.
    return ADDRESS.sub("", repr(thing)).replace(str(DATA), "")


def fingerprint(*things: object) -> str:
    texts: list[str] = []
    waiting = list(things)
    # Where each thing was first met. The thing is held too, so that no other can take its id.
    seen: dict[int, tuple[int, object]] = {}
    while waiting:
        thing = waiting.pop()
        if id(thing) in seen:
            texts.append(f"as at {seen[id(thing)][0]}")
            continue
        if not isinstance(thing, IMMUTABLE):
            seen[id(thing)] = len(texts), thing
        parts = parts_of(thing)
        texts.append(text_of(thing) if parts is None else f"{len(parts)} parts")
        waiting += parts or []
    return digest(texts)[:16]
