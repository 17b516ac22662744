import mmap

import numpy as np
import pytest

from protovox.storage import spill


@pytest.mark.parametrize("room", [0, 500, 10**6])
def test_arrays_come_back_in_order_and_only_those_with_room_stay_in_memory(room, tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "HELD_BYTES", room)
    rng = np.random.default_rng(room)
    arrays = [rng.integers(99, size=(n, 3)).astype([np.uint8, np.float32][n % 2]).T for n in range(1, 20)]
    found = spill.spill_to_disk(((n, arrays[n]) for n in rng.permutation(19)), tmp_path / "new")
    for own, back in zip(arrays, found, strict=True):
        np.testing.assert_array_equal(own, back, strict=True)
    held = sum(each.nbytes for each in found if not isinstance(each.base, mmap.mmap))
    assert held <= room + arrays[-1].nbytes and not list(tmp_path.glob("*/*"))
