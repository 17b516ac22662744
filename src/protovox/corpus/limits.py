"""The largest corpus that is read. The limits on one clip are in `protovox.audio.limits`."""

from protovox.errors import InputError

MAX_ROWS = 1_000_000
MAX_CLASSES = 10_000
MAX_MANIFEST_BYTES = 512 * 2**20


def check_rows(rows: int, origin: object) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{origin} has over {MAX_ROWS:,} clips, which is the limit. Use a sample of it.")


def check_bytes(size: int, origin: object) -> None:
    if size > MAX_MANIFEST_BYTES:
        raise InputError(
            f"{origin} holds {size >> 20:,} MB, and a manifest may hold {MAX_MANIFEST_BYTES >> 20} MB. "
            "Use a sample of it, or drop the columns that are not needed."
        )
