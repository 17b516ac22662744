"""The methods by name. To add one, write a file in this package that declares a `SPEC`."""

import pkgutil
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import cast

from protovox.errors import InputError
from protovox.fewshot import methods
from protovox.fewshot.methods.base import Method
from protovox.fewshot.prototypes import Distance
from protovox.fewshot.training import Schedule
from protovox.text import listed, quoted


@dataclass(frozen=True)
class MethodSpec:
    """All that the rest of Protovox knows about a method. Users write it as "gnn" or "gnn:global"."""

    name: str
    module: type[Method]
    schedule: Schedule  # of its training on a frozen encoder
    variant: str = ""  # as declared, the default
    other_variants: tuple[str, ...] = ()
    closed_form: tuple[str, ...] = ()  # variants that need no training, each named after its distance
    also_benchmarked: tuple[str, ...] = ()  # variants that `benchmark` compares unasked, beside the default
    most_classes: int | None = None
    most_benchmarked_ways: int | None = None  # with more, `benchmark` runs it only if it is named
    position: int = 100  # in lists of methods

    @staticmethod
    def parse(text: str) -> "MethodSpec":
        """Return the method and variant that the text names."""
        name, _, variant = str(text).strip().lower().replace("_", "-").partition(":")
        known = [each for spec in registered().values() for each in spec.variants()]
        for spec in known:
            if spec.name == name and variant in ("", spec.variant):
                return spec
        raise InputError(f"There is no method {quoted(text)}. Choose from {listed(known, len(known))}.")

    def variants(self) -> list["MethodSpec"]:
        """Return this spec and then those of the other variants."""
        return [self, *(replace(self, variant=variant) for variant in self.other_variants)]

    def __str__(self) -> str:
        return f"{self.name}:{self.variant}" if self.variant in self.other_variants else self.name

    @property
    def is_learned(self) -> bool:
        """Whether it is trained on episodes even where the encoder is frozen."""
        return self.variant not in self.closed_form

    @property
    def distance(self) -> Distance:
        """The distance of its prototypes, which a learned method uses only to judge typicality."""
        return "mahalanobis" if self.is_learned else cast(Distance, self.variant)

    def check(self, classes: int) -> None:
        """Refuse more classes than the method can take."""
        if self.most_classes and classes > self.most_classes:
            raise InputError(
                f"{self} takes up to {self.most_classes} classes, not {classes:,}. Use prototypical."
            )


@cache
def registered() -> dict[str, MethodSpec]:
    """Return each method's default variant, by name."""
    files = [
        import_module(f"{methods.__name__}.{each.name}") for each in pkgutil.iter_modules(methods.__path__)
    ]
    specs = [file.SPEC for file in files if hasattr(file, "SPEC")]
    return {spec.name: spec for spec in sorted(specs, key=lambda spec: spec.position)}
