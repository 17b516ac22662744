"""`python -m protovox`."""

from protovox.cli.app import program

program()
