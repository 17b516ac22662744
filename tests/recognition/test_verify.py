import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from scipy import signal
from sklearn.metrics import roc_curve

import protovox
from protovox.encoders.pretrained.speaker import SpeakerEncoder
from protovox.errors import InputError

TIMES = np.arange(16000) / 16000
WHITE = np.random.default_rng(0).normal(0, 0.1, 16000)
NOT_SPEECH = {
    "silence": (np.zeros(16000), "under 0.2 s of sound"),
    "white noise": (WHITE, "is noise"),
    "rumble": (signal.lfilter([0.1], [1, -0.99], WHITE), "is noise"),
    "bursts of noise": (WHITE * (np.sin(12 * TIMES) > 0), "is noise"),
    "tone in hiss": (0.5 * np.sin(2764 * TIMES) + WHITE / 10, "is a tone"),
    "buzz": (0.5 * signal.sawtooth(773 * TIMES), "is a tone"),
    "sweep": (0.5 * signal.chirp(TIMES, 100, 1, 3000), "is a tone"),
}


@pytest.fixture(scope="module")
def sentences(data):
    """Three sentences of each of five speakers."""
    table = (
        pd.read_csv(data / "emodb/metadata.csv", dtype=str).query("speaker < '12'").groupby("speaker").head(3)
    )
    return table.assign(path=[str(data / "emodb" / path) for path in table["path"]]).reset_index(drop=True)


def test_without_a_model_it_declines_and_says_what_it_needs(sentences, data):
    for other in (sentences["path"][5], data / "als/als/008_a.flac", data / "fsdd/6_theo_0.wav"):
        with pytest.raises(InputError, match=r"--model MODEL.*--speaker-encoder"):
            protovox.verify(sentences["path"][0], other)


@pytest.mark.parametrize("kind", NOT_SPEECH)
def test_what_is_not_speech_is_declined(sentences, kind):
    samples, message = NOT_SPEECH[kind]
    with pytest.raises(InputError, match=message):
        protovox.verify(sentences["path"][0], samples, rate=16000, model="never read")


def test_a_speaker_encoder_gives_its_cosine_at_the_threshold_of_equal_errors(
    sentences, save_x_vector_model, tmp_path
):
    folder, paths = save_x_vector_model(tmp_path), sentences["path"]
    audio = (soundfile.read(path, dtype="float32")[0] for path in paths)
    embeddings = torch.from_numpy(SpeakerEncoder(folder).embed(enumerate(audio), len(paths)))
    first, second = np.triu_indices(len(paths), 1)
    cosines = torch.cosine_similarity(embeddings[first], embeddings[second]).numpy()
    false_alarms, hits, _ = roc_curve(first // 3 == second // 3, cosines, drop_intermediate=False)
    equal = np.abs(1 - hits - false_alarms).argmin()

    verdict = protovox.verify(paths[0], paths[1], speaker_encoder=folder, calibration=sentences)
    assert verdict.score == pytest.approx(cosines[0], abs=1e-5)
    assert verdict.error.value == pytest.approx((1 - hits[equal] + false_alarms[equal]) / 2, abs=0.02)
    with pytest.raises(InputError, match=r"cosine is.*--calibration"):
        protovox.verify(paths[0], paths[1], speaker_encoder=folder)
    with pytest.raises(InputError, match="at least 4 speakers"):
        protovox.verify(paths[0], paths[1], speaker_encoder=folder, calibration=sentences[::3])
