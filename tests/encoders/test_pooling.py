import numpy as np
import pytest
import torch

from protovox.encoders.base import Frames
from protovox.encoders.pooling import pool
from protovox.errors import InputError

AUDIO = list(np.random.default_rng(0).standard_normal((12, 6400), dtype=np.float32))


class Cramped:
    """Takes runs of 64 samples as frames, and runs out of memory as torch does on a GPU."""

    device, width, window_samples, layers = torch.device("cpu"), 64, 16000, (1,)

    def __init__(self, room):
        self.room, self.failures = room, 0

    def frames(self, windows):
        if sum(map(len, windows)) > self.room:
            self.failures += 1
            raise torch.OutOfMemoryError
        return Frames(
            [torch.from_numpy(np.concatenate(windows)).view(-1, 64)], [len(w) // 64 for w in windows]
        )


def test_running_out_of_memory_shrinks_the_batch_for_good_and_changes_no_vector():
    cramped = Cramped(room=20_000)
    for _ in range(2):
        np.testing.assert_allclose(pool(cramped, AUDIO), pool(Cramped(room=10**9), AUDIO), atol=1e-6)
    assert cramped.failures == 2


def test_no_room_for_one_clip_names_the_way_out():
    with pytest.raises(InputError, match="--device cpu"):
        pool(Cramped(room=100), AUDIO)
