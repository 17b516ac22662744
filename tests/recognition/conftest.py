import numpy as np
import pandas as pd
import pytest

import protovox
from protovox.corpus.load import load_corpus


@pytest.fixture(scope="session")
def digits(data):
    """Three takes of four digits by each of six speakers."""
    table = load_corpus(data / "fsdd").table
    return table[table["label"] < "4"].groupby(["speaker", "label"]).head(3).reset_index(drop=True)


@pytest.fixture(scope="session")
def known(digits):
    return digits[digits["speaker"] < "t"]


@pytest.fixture(scope="session")
def new(digits):
    return digits[digits["speaker"] >= "t"]


@pytest.fixture(scope="session")
def model(known):
    return protovox.fit(known)


@pytest.fixture
def vectors():
    """A corpus of the user's own features, one of which is noise on a huge scale."""
    random = np.random.default_rng(0)
    speakers, labels, _ = np.indices((4, 3, 5)).reshape(3, -1)
    values = 1.5 * random.normal(size=(3, 12))[labels] + random.normal(size=(60, 12))
    values[:, 0] = 1e4 * random.normal(size=60)
    return pd.DataFrame(
        {"vector": list(values), "label": np.array(["a", "b", "c"])[labels], "speaker": speakers}
    )
