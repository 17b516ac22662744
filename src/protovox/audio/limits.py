"""What counts as bad audio, and the largest clip that is decoded."""

from protovox.errors import InputError

MAX_CLIP_S = 30 * 60  # a recording may be longer, if its segments are not
MAX_CLIP_SAMPLES = 2**28  # over all channels: 1 GB in memory
MIN_RATE, MAX_RATE = 1_000, 768_000


class BadAudio(InputError):
    """A clip that cannot be used. The message is the reason alone; the caller knows the clip."""


def check_size(frames: int, rate: int, channels: int) -> None:
    if frames > MAX_CLIP_S * rate:
        raise BadAudio(
            f"longer than the limit of {MAX_CLIP_S // 60} minutes for one clip; "
            "list segments of it with start and end columns"
        )
    if frames * channels > MAX_CLIP_SAMPLES:
        raise BadAudio(f"over the limit of {MAX_CLIP_SAMPLES:,} samples for one clip; mix or resample it")


def check_rate(rate: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise BadAudio(f"its sample rate of {rate:,} Hz is outside {MIN_RATE:,} to {MAX_RATE:,} Hz")
