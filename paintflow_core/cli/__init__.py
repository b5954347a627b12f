"""The `paintflow` command. Each subcommand imports what it needs when it runs, so `--help` is instant."""

import sys

import typer

from paintflow_core.cli import app, dataset, evaluate, paint, study, stylize, train, weights
from paintflow_core.errors import NO_MEMORY, PaintFlowError, is_out_of_memory

commands = typer.Typer(
    help="Paint a subject into an oil painting, in that painting's own brushwork.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
commands.command()(app.app)
commands.command()(paint.paint)
commands.command()(stylize.stylize)
commands.add_typer(weights.weights, name="weights")
commands.command()(dataset.dataset)
commands.command()(train.train)
commands.command()(evaluate.evaluate)
commands.command()(study.study)


def main() -> None:
    try:
        commands(prog_name="paintflow")
    except PaintFlowError as error:
        sys.exit(str(error))
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        sys.exit(NO_MEMORY)
