import json
from pathlib import Path

import numpy as np

from protovox.stats.intervals import Estimate
from protovox.storage.formats import json_bytes, plain


def test_an_estimate_has_a_reason_only_where_something_is_missing():
    scores = {
        "whole": Estimate(np.float32(0.5), 0.25, 0.75),
        "bare": Estimate(0.5, reason="One speaker."),
        "none": Estimate(None, reason="No clips."),
    }
    assert plain(scores) == {
        "whole": {"value": 0.5, "low": 0.25, "high": 0.75},
        "bare": {"value": 0.5, "low": None, "high": None, "reason": "One speaker."},
        "none": None,
        "none_reason": "No clips.",
    }


def test_json_is_strict_and_keeps_any_text():
    names = ["怒り", "caf\udce9.wav"]
    report = {"numbers": np.array([1, np.nan, np.inf]), "f1": Estimate(np.nan), "names": (*names, Path("a"))}
    read = json.loads(json_bytes(plain(report)).decode())
    assert read.pop("f1_reason")
    assert read == {"numbers": [1, None, None], "f1": None, "names": [*names, "a"]}
