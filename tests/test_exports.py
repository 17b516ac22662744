"""The public names are lazy at run time and typed for editors. mypy checks this file too."""

import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, assert_type

import pytest

import protovox

if TYPE_CHECKING:  # mypy fails on an ignore that is not needed, as all would be if the names were Any
    assert_type(protovox.verify("a.wav", "b.wav").same, bool)
    protovox.evaluate("real/")  # type: ignore[call-arg]
    protovox.fit("real/", seed="one")  # type: ignore[arg-type]
    protovox.evalute("real/", "new/")  # type: ignore[attr-defined]


def test_the_names_that_editors_see_are_those_that_exist():
    seen: dict = {}
    source = Path(protovox.__file__).with_suffix(".pyi").read_text(encoding="utf-8")
    exec(source, seen)
    seen = {name: value for name, value in seen.items() if not name.startswith("__")}
    assert seen == {name: getattr(protovox, name) for name in vars(protovox)["__all__"]}
    assert all(f" {name} as {name}" in source for name in seen)  # a stub exports nothing else
    assert all(map(callable, seen.values()))  # no module hides a function
    with pytest.raises(AttributeError, match="evalute"):
        protovox.evalute  # type: ignore[attr-defined]  # noqa: B018


def test_importing_the_package_imports_none_of_its_modules():
    program = "import sys, protovox; print(*(name for name in sys.modules if name.startswith('protovox')))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["protovox"]
