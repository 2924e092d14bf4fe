"""Import, name and check the classes and functions that settings refer to."""

import inspect
import pkgutil
import re
from collections.abc import Callable
from typing import Any

from lvngsl.errors import UserError, format_suggestion


def import_target(target: Any) -> Any:
    """Return the object at the dotted path ``target``, or ``target`` itself if it is not a string."""
    if not isinstance(target, str):
        return target
    try:
        return pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        hint = "Write MODULE.NAME, and keep MODULE.py in the directory given to --config-dir or on PYTHONPATH."
        raise UserError(f"Cannot import '{target}' ({error}). {hint}") from error


def derive_label(target: Any) -> str:
    """Return the snake-case name of a dotted path, class, instance or function, such as ``two_hop``."""
    name = target.rpartition(".")[2] if isinstance(target, str) else getattr(target, "__name__", type(target).__name__)
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name).strip("<>").lower()


def list_parameters(function: Callable[..., Any]) -> list[str]:
    variadic = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    parameters = inspect.signature(function).parameters
    return [name for name, parameter in parameters.items() if parameter.kind not in variadic]


def check_arguments(function: Callable[..., Any], group: str, *args: Any, **options: Any) -> None:
    signature, name = inspect.signature(function), getattr(function, "__name__", repr(function))
    try:
        signature.bind(*args, **options)
    except TypeError as error:
        parameters = list_parameters(function)
        hint = next((f" {format_suggestion(option, parameters)}" for option in options if option not in parameters), "")
        raise UserError(f"{group}.options do not fit {name}: {error}.{hint}") from None
