"""`paintflow stylize`: a photograph as an oil painting."""

from pathlib import Path
from typing import Annotated

import typer

from paintflow_core.cli.terminal import Overwrite, check_out, hurry, progress_bar, read_size
from paintflow_core.edit import MANNERS, SEED
from paintflow_core.errors import PaintFlowError

ANIMATIONS = {".gif": "GIF", ".webp": "WEBP"}


def stylize(
    photo: Annotated[Path, typer.Argument(help="The picture to paint.")],
    out: Annotated[Path, typer.Option(help="Where to save the painting: .png, .jpg, .tif or .webp.")],
    like: Annotated[Path | None, typer.Option(help="A painting whose brushwork and colours to borrow.")] = None,
    manner: Annotated[str | None, typer.Option(help=f"One of {', '.join(MANNERS)}.")] = None,
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="Render the same strokes as large as fits in this size.")
    ] = None,
    animation: Annotated[Path | None, typer.Option(help="Also replay the strokes into this .gif or .webp.")] = None,
    seed: Annotated[int, typer.Option(help=SEED.help)] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Paint a photograph in oils."""
    check_out(out, photo, like, overwrite=overwrite)
    if animation:
        check_out(animation, photo, like, overwrite=overwrite)
        if animation.suffix.lower() not in ANIMATIONS:
            raise PaintFlowError(f"Cannot tell how to save {animation.name}: end its name in .gif or .webp.")
        if animation.resolve() == out.resolve():
            raise PaintFlowError("--animation and --out name the same file.")
    frame = read_size(size) if size else None

    hurry()
    with progress_bar("Planning strokes") as advance:
        from paintflow_core import brush, images
        from paintflow_core.folders import replacing

        images.format_for(out)
        if frame:
            images.check_size(frame, "size")
        image = images.read_picture(photo, "photo")
        wanted = brush.fitted(image.size, frame) if frame else image.size
        plan = brush.plan_painting(image, like, seed, manner, lambda done, preview=None, box=None: advance(done / 2))
        pixels = brush.render(plan, wanted, lambda done, preview=None, box=None: advance((1 + done) / 2, "Painting"))
        advance(1, "Saving")
        painting = brush.framed(pixels, image)
        images.save(painting, out)
        if animation:
            advance(0, "Replaying the strokes")
            format = ANIMATIONS[animation.suffix.lower()]
            replay = brush.replay_file(plan, painting, format, lambda done, preview=None, box=None: advance(done))
            with replacing(animation) as file:
                file.write(replay)
    print(f"Painted {out}, {wanted[0]}x{wanted[1]}{f', and replayed it in {animation}' if animation else ''}.")
