"""Option groups: a command takes a whole group as one parameter, and the user sees each of its options."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Signature, isclass, signature
from typing import Any


@dataclass
class OptionGroup:
    """A subclass declares options as its fields, in the way that a Typer command declares parameters."""

    def keywords(self) -> dict[str, Any]:
        """Returns the options as the Python functions take them."""
        return vars(self)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Returns the command as Typer must see it, with each group replaced by the group's options."""
    groups, options = {}, []
    for name, parameter in signature(command).parameters.items():
        if isclass(parameter.annotation) and issubclass(parameter.annotation, OptionGroup):
            groups[name] = parameter.annotation
            options += list(signature(parameter.annotation).parameters.values())
        else:
            options.append(parameter)

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in signature(group).parameters})
        command(**given)

    run.__signature__ = Signature([each.replace(kind=each.KEYWORD_ONLY) for each in options])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in options}
    return run
