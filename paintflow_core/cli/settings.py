"""A flag for each field of `Settings`."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from paintflow_core.edit import CONTROLS, Settings


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Offers the command's `settings` parameter as one flag for each setting."""
    signature = inspect.signature(command, eval_str=True)
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "settings"]

    @functools.wraps(command)
    def run(**options: Any) -> None:
        settings = Settings(**{name: options.pop(name) for name in CONTROLS})
        command(settings=settings, **options)

    run.__signature__ = signature.replace(parameters=[*own, *map(_flag, CONTROLS)])  # type: ignore[attr-defined]
    return run


def _flag(name: str) -> inspect.Parameter:
    control = CONTROLS[name]
    choices = f" One of {', '.join(control.choices)}." if control.choices else ""
    option = typer.Option(
        help=control.help + choices,
        metavar="{}..{}".format(*control.limits) if control.limits else None,
        rich_help_panel="Diffusion settings" if control.diffusion else "Settings",
    )
    annotation = Annotated[control.kind | None, option]  # type: ignore[name-defined]
    default = getattr(Settings, name)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
