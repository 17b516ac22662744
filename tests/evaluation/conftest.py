import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def table(data):
    """A shared corpus's manifest, or some of its speakers', with absolute paths."""

    def read(name, speakers=None):
        rows = pd.read_csv(data / name / "metadata.csv", dtype=str)
        rows["path"] = [str(data / name / path) for path in rows.path]
        return rows if speakers is None else rows[rows.speaker.isin(speakers.split())].reset_index(drop=True)

    return read


@pytest.fixture(scope="session")
def simulate():
    """Embeddings of three classes. A speaker's name fixes the voice, and their way with each class."""

    def speak(speakers, takes=8, seed=0, apart=0.6):
        means, rows = np.random.default_rng(0).normal(0, apart, (3, 48)), []
        for speaker in speakers:
            own = np.random.default_rng(list(speaker.encode()))
            cells = means + own.normal(0, 0.8, 48) + own.normal(0, 0.4, (3, 48))
            noise = np.random.default_rng([seed + 1, *speaker.encode()]).normal(size=(3, takes, 48))
            rows += [
                {
                    "vector": cells[k] + noise[k, take],
                    "label": "abc"[k],
                    "speaker": speaker,
                    "sentence": str(take),
                }
                for k in range(3)
                for take in range(takes)
            ]
        return pd.DataFrame(rows)

    return speak
