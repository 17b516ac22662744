"""Published studies, each repeated by one command."""
