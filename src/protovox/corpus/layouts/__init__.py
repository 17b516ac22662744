"""Folders as toolkits and well-known corpora lay them out."""
