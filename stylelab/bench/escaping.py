"""Users' names of methods and files, made to stay plain text wherever they are written."""

import re

from stylelab.runtime import digest

# An underscore inside a word marks nothing up, and a slash only does in an address.
MARKUP = re.compile(r"[\\`*\[\]<>|&$~#@]|(?<![^\W_])_|_(?![^\W_])|(?<=:)/|(?<=www)\.")
TEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, this and the next would belong to the line break before.
    "*": "{*}",
}
FORMULA_STARTS = ("=", "+", "-", "@")  # A spreadsheet computes a cell that begins with one.
UNFIT_FOR_A_FILE = re.compile(r'[\x00-\x1f/\\:*?"<>|%]|^\.|[. ]$')
LONGEST_NAME = 200  # Bytes. File systems allow 255.


def one_line(value: object) -> str:
    return " ".join(str(value).split())


def in_markdown(value: object) -> str:
    return MARKUP.sub(r"\\\g<0>", one_line(value))


def in_tex(value: object) -> str:
    return one_line(value).translate(str.maketrans(TEX))


def in_csv(value: object) -> str:
    text = one_line(value)
    return "'" + text if text.startswith(FORMULA_STARTS) else text


def as_file_name(name: str) -> str:
    """Different names stay different, and none can lead out of its folder."""
    safe = UNFIT_FOR_A_FILE.sub(lambda found: f"%{ord(found[0]):02X}", name)
    encoded = safe.encode(errors="replace")
    if len(encoded) <= LONGEST_NAME:
        return safe
    return encoded[:LONGEST_NAME].decode(errors="ignore") + digest(name)[:8]
