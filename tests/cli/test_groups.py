from dataclasses import dataclass
from typing import Annotated

import typer
from typer.testing import CliRunner

from protovox.cli.groups import OptionGroup, with_groups
from protovox.cli.options import option


@dataclass
class Sizes(OptionGroup):
    ways: Annotated[int, option("Classes.", "N", rich_help_panel="Episodes")] = 4
    shots: Annotated[int, option("Examples.", "--support N", rich_help_panel="Episodes")] = 5


def test_a_group_is_one_parameter_for_the_command_and_several_options_for_the_user():
    app, received = typer.Typer(add_completion=False), []

    @app.command()
    @with_groups
    def draw(corpus: str, sizes: Sizes, seed: int = 0):
        """Draw an episode."""
        received.append((corpus, sizes.keywords(), seed))

    CliRunner().invoke(app, ["real", "--support", "1", "--seed", "3"], catch_exceptions=False)
    assert received == [("real", {"ways": 4, "shots": 1}, 3)]
    shown = CliRunner().invoke(app, ["--help"]).output
    assert shown.index("Draw an episode") < shown.index("Episodes") < shown.index("Examples.")
