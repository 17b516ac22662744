"""The `protovox` command: argument parsing and printing, nothing else."""
