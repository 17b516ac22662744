"""`protovox cache`."""

from typing import Annotated

import typer

from protovox.errors import InputError
from protovox.text import printable


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete the cached embeddings.")] = False,
) -> None:
    """Show where embeddings are cached and how much room they take, or clear them."""
    from protovox.encoders import cache as stored

    folder, size = printable(stored.cache_file().parent), f"{stored.size_bytes() / 1e6:,.1f} MB"
    if not clear:
        print(f"{size} of at most {stored.limit_bytes() / 1e9:g} GB, in {folder}")
        print("PROTOVOX_CACHE sets the folder, and PROTOVOX_CACHE_GB the limit.")
        return
    try:
        stored.clear()
    except OSError as error:
        raise InputError(f"Cannot clear the cache in {folder}: {error.strerror}.") from error
    print(f"Cleared {size} in {folder}")
