"""Train a pocket backbone on the folder IMAGES, for use with stylelab's --model."""

import sys
from argparse import ArgumentParser
from pathlib import Path

from tools.training.train import train


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser("python -m tools.training", description=__doc__)
    add = parser.add_argument
    add("images", type=Path, metavar="IMAGES")
    add("-o", "--output", type=Path, required=True, help="A new folder, or one to resume.")
    add("--from", dest="start", help="pocket or a backbone's folder, to fine-tune it.")
    add("--photos", type=Path, help="A folder of photos to practise on, if not the default.")
    add("--scale", type=float, default=1.0, help="Multiplies the number of steps.")
    add("--device", default="auto", help="auto, cpu, mps, cuda or cuda:N.")
    try:
        train(**vars(parser.parse_args(arguments)))
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
