"""`python -m protovox`."""

from protovox.cli.app import main

main()
