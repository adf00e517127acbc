"""Time every feature beside its baseline, in one run. Run it on an otherwise idle machine.

python -m tools.speed [SECTION ...]

The inputs are samples that no default was tuned on.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch

import stylelab
from stylelab.bench.records import environment
from stylelab.media.clips import open_clip
from stylelab.media.encode import save_video
from stylelab.models.hooks import last_decoder_layers
from stylelab.ops.resize import cover
from stylelab.options import BRUSHES, PAPER
from stylelab.painting.inversion import RECENT
from stylelab.runtime import fast_dtype
from tests.oracles import SD15_SCHEDULE, PlainSoyo, authors_loop, monai
from tools.refresh import NOTEBOOKS, executed
from tools.sd15 import sd15_memory, sd15_speed
from tools.timing import DEVICE, command, compare, process, seconds

PHOTO, CLIP, *STYLES = map(stylelab.sample, ("cat", "pedestrians", "carpet", "samurai"))
SHUFFLES = (
    {"method": "sort"},
    {"method": "patch"},
    {"loss": "mi+style"},
    {"method": "deform", "steps": 20},
)


def square(path: Path, size: int) -> torch.Tensor:
    return cover(stylelab.load_image(path), (size, size)).to(DEVICE)


def startup() -> None:
    print("import stylelab:", process("-c", "import stylelab"))
    print("stylelab --help:", command("--help"))


def deform() -> None:
    their_loss = monai().losses.GlobalMutualInformationLoss()
    content, style = square(PHOTO, 512), square(STYLES[0], 512)
    moving = style.clone().requires_grad_()
    ours = seconds(lambda: stylelab.mutual_information(content, moving).backward(), 61)
    theirs = seconds(lambda: their_loss(moving[None], content[None]).backward())
    compare("MI and its gradient, 512 px", ours, theirs, "MONAI")
    loops = stylelab.deform(content, style), authors_loop(content, style)
    compare("deform step, 512 px", *(seconds(partial(next, x), 9) for x in loops), "authors' loop")


def shuffle() -> None:
    for shape in ((512, 512), (949, 1265), (3000, 4000)):
        photo = stylelab.save_image(cover(stylelab.load_image(PHOTO), shape), "photo.jpg", True)
        for how in SHUFFLES:
            work = partial(stylelab.shuffle, photo, STYLES[0], progress=False, **how)
            flags = [f"--{name}={value}" for name, value in how.items()]
            inside = seconds(work, 2 if shape[0] == 512 else 1)
            cost = command("shuffle", photo, STYLES[0], "-o", "out.jpg", "--force", *flags)
            print(*flags, f"{shape[1]} x {shape[0]}: Python {inside:.2f} s; command {cost}")


def paint() -> None:
    for shape in ((512, 512), (949, 1265), (3000, 4000)):
        photo = stylelab.save_image(cover(stylelab.load_image(PHOTO), shape), "photo.jpg", True)
        for brush in BRUSHES if shape[0] == 512 else ["medium"]:
            how = {"brush": brush, "force": True, "progress": False}
            work = partial(stylelab.paint, photo, STYLES[0], "out.jpg", **how)
            repeats = 5 if shape[0] == 512 else 1
            new = seconds(lambda work=work: (RECENT.clear(), work()), repeats)
            inside = f"{new:.2f} s, and {seconds(work, repeats):.2f} s with the same painting"
            cost = command("paint", photo, STYLES[0], "-o", "out.jpg", "--force", "--brush", brush)
            print(f"paint, {brush}, {shape[1]} x {shape[0]}: Python {inside}; command {cost}")


def morph() -> None:
    clip = torch.stack([cover(frame, (256, 256)) for frame in stylelab.read_frames(CLIP, 256, 48)])
    run = partial(stylelab.morph, styles=STYLES, model="pocket", progress=False)
    run(clip[:3])
    model = stylelab.load_backbone("pocket")
    config = SD15_SCHEDULE | {"prediction_type": "v_prediction"}
    plain = PlainSoyo(
        model.unet, config, model.prompt, last_decoder_layers(model.unet), PAPER.steps
    )
    latents = [model.encode(x) for x in (clip[:8], *(square(s, 256)[None] for s in STYLES))]
    theirs = seconds(partial(plain.morph, *latents, torch.linspace(0, 1, 8, device=DEVICE), 10), 1)
    compare("morph, 8 frames", seconds(partial(run, clip[:8]), 1), theirs, "plain transcription")


def film() -> None:
    """From file to file, with two styles. The camera moves in this clip, and so does the bird."""
    frames = torch.stack(list(stylelab.read_frames(stylelab.sample("cockatoo"), frames=48)))
    run = partial(stylelab.morph, styles=STYLES, output="out.mp4", force=True, progress=False)
    run(frames[:1], size=64)
    precisions = {str(fast_dtype(DEVICE)).removeprefix("torch."), "float32"}
    tripod = torch.stack(list(stylelab.read_frames(CLIP, frames=48)))
    for name, clip in (("hand-held", frames), ("tripod", tripod)):
        for shape in ((256, 256), (512, 512), (720, 1280)):
            save_video((cover(frame, shape) for frame in clip), open_clip(clip), "in.mp4", True)
            for precision in precisions:
                rate = len(clip) / seconds(partial(run, "in.mp4", precision=precision), 1)
                print(f"morph, {name}, {shape[1]} x {shape[0]}, {precision}: {rate:.2f} frames/s")
    print("the last, command:", command("morph", "in.mp4", *STYLES, "-o", "x.mp4"))


def growth() -> None:
    for frames in (24, 240):
        Path(f"in{frames}").mkdir()
        for i, frame in enumerate(stylelab.read_frames(CLIP, 128, 24)):
            for lap in range(frames // 24):
                stylelab.save_image(frame, f"in{frames}/{24 * lap + i}.png")
        cost = command("morph", f"in{frames}", *STYLES, "-o", f"{frames}.mp4", "--model", "pocket")
        print(f"morph, {frames} frames of 171 x 128, command: {cost}")
    for size in (128, 405, 1080):
        flags = ("--model=pocket", "--frames=8", f"--size={size}")
        cost = command("morph", CLIP, *STYLES, "-o", f"{size}px.mp4", *flags)
        print(f"morph, 8 frames at {size} px, command: {cost}")
    for subset in ("2x2", "5x8"):
        cost = command("bench", "shuffle", "--methods", "sort", "--subset", subset, "-o", subset)
        print(f"bench shuffle, {subset} cases, command: {cost}")
    print("demo:", command("demo"))


def lessons() -> None:
    for path in NOTEBOOKS:
        cells = executed(path, Path.cwd(), "seconds").cells
        shown = [output for cell in cells for output in cell.get("outputs", ()) if "data" in output]
        print(f"  slowest explorer: {max(o.metadata.get('seconds', 0) for o in shown):.2f} s")


SECTIONS = {
    f.__name__: f
    for f in (
        startup,
        deform,
        shuffle,
        paint,
        morph,
        film,
        growth,
        lessons,
        sd15_speed,
        sd15_memory,
    )
}

if __name__ == "__main__":
    print(environment(DEVICE))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in sys.argv[1:] or SECTIONS:
            SECTIONS[name]()
