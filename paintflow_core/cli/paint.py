"""`paintflow paint`: one edit."""

from pathlib import Path
from typing import Annotated

import typer

from paintflow_core.cli.settings import with_settings
from paintflow_core.cli.terminal import Overwrite, check_out, hurry, progress_bar, read_size
from paintflow_core.edit import SEED, Edit, Settings
from paintflow_core.errors import PaintFlowError


@with_settings
def paint(
    *,
    out: Annotated[Path, typer.Option(help="Where to save the whole canvas: .png, .jpg, .tif or .webp.")],
    canvas: Annotated[Path | None, typer.Option(help="The painting to edit.")] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="Start from a blank canvas of this size.")] = None,
    mask: Annotated[Path | None, typer.Option(help="White, or opaque on transparency, is repainted.")] = None,
    sketch: Annotated[Path | None, typer.Option(help="The subject's outline.")] = None,
    colours: Annotated[Path | None, typer.Option(help="Rough colour on transparency.")] = None,
    reference: Annotated[Path | None, typer.Option(help="A picture of the subject.")] = None,
    box: Annotated[str | None, typer.Option(metavar="X0,Y0,X1,Y1", help="The subject on the reference.")] = None,
    selection: Annotated[Path | None, typer.Option(help="The subject on the reference, as a mask.")] = None,
    prompt: Annotated[str, typer.Option(help="A few words on what to paint.")] = "",
    seed: Annotated[int, typer.Option(help=SEED.help)] = 0,
    model: Annotated[str, typer.Option(help="auto, brush, pretrained, or a weights folder.")] = "auto",
    overwrite: Overwrite = False,
    settings: Settings,
) -> None:
    """Paint one edit into a painting or onto a blank canvas."""
    if (canvas is None) == (size is None):
        raise PaintFlowError("Give either --canvas FILE or --size WxH.")
    if box and selection:
        raise PaintFlowError("Give either --box or --selection, not both.")
    check_out(out, canvas, mask, sketch, colours, reference, selection, overwrite=overwrite)
    edit = Edit(mask, sketch, colours, reference, _box(box) if box else selection, prompt, seed, settings)

    hurry()
    with progress_bar("Starting") as advance:
        from paintflow_core import images
        from paintflow_core.pipeline import PaintFlow

        images.format_for(out)
        ground = images.read_picture(canvas, "canvas") if canvas else images.blank_canvas(read_size(size or ""))
        advance(0, "Loading the model")
        result = PaintFlow.load(model).paint(ground, edit, lambda progress: advance(progress.done, progress.stage))
        advance(1, "Saving")
        images.save(result.image, out)

    print(f"Painted {out} with the {result.model} model in {result.seconds:.1f} s.")
    for note in result.notes:
        print(note)
    if result.unused:
        print(f"Not used: {', '.join(result.unused).replace('_', ' ')}.")


def _box(text: str) -> tuple[int, int, int, int]:
    try:
        x0, y0, x1, y1 = map(int, text.split(","))
    except ValueError:
        raise PaintFlowError(f"--box takes four whole numbers, such as 40,10,300,220, not {text!r}.") from None
    return x0, y0, x1, y1
