"""Reports whose clips are tones, so that a test can hear which clip a file holds without the key."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import soundfile

# Each system's pitch in Hz, sample rate, level, format and leading silence in seconds.
SYSTEMS = {
    "studio": (400, 48_000, 0.02, "flac", 0.5),
    "zebra_tts": (900, 22_050, 0.9, "wav", 0.0),
    "=yak<b>": (1400, 24_000, 0.2, "flac", 0.1),
}
SENTENCES = 6  # each adds 50 Hz


@pytest.fixture(scope="session")
def write_report():
    """A function that writes rows as a report's folder. The set "studio" is the real corpus."""
    from protovox.corpus.write import write_csv

    def write(folder, rows, real_speakers=2, scores=None):
        clips = pd.DataFrame(rows)
        clips["role"] = np.where(clips["set"] == "studio", "real", "candidate")
        names = clips.loc[clips.role != "real", "set"].unique()
        report = {
            "format_version": 1,
            "real": {"name": "studio", "speakers": real_speakers},
            "candidates": [{"name": name, **(scores or {}).get(name, {})} for name in names],
        }
        write_csv(clips, folder / "clips.csv")
        (folder / "report.json").write_text(json.dumps(report))
        return folder

    return write


@pytest.fixture(scope="session")
def rows(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("tones"), []
    for number, (name, (pitch, rate, level, suffix, silence)) in enumerate(SYSTEMS.items()):
        for sentence in range(SENTENCES):
            tone = level * np.sin(2 * np.pi * (pitch + 50 * sentence) * np.arange(rate // 5) / rate)
            path = folder / f"{number}-{sentence}.{suffix}"
            soundfile.write(path, np.pad(tone, (round(silence * rate), 0)), rate)
            about = {"label": ["calm", "<i>cross"][sentence % 2], "speaker": "ab"[sentence // 3]}
            rows.append({"set": name, "path": str(path), "text": f"Sentence {sentence}.", **about})
    return rows


@pytest.fixture(scope="session")
def report(tmp_path_factory, write_report, rows):
    def estimate(value):
        return {"value": value, "low": value - 0.05, "high": value + 0.05}

    scores = {
        "zebra_tts": {"similarity": None, "words": {"wer": estimate(0.11), "real_wer": estimate(0.07)}},
        "=yak<b>": {"words": {"wer": None, "wer_reason": "None."}, "realism": {"score": estimate(0.62)}},
    }
    return write_report(tmp_path_factory.mktemp("report"), rows, scores=scores)


@pytest.fixture(scope="session")
def hear():
    """A function that gives the system and the sentence of the tone in a file."""

    def identify(path):
        samples, rate = soundfile.read(path)
        pitch = round(abs(np.fft.rfft(samples, rate)).argmax() / 50) * 50
        return next(
            (name, (pitch - low) // 50) for name, (low, *_) in SYSTEMS.items() if 0 <= pitch - low < 400
        )

    return identify


@pytest.fixture(scope="session")
def setup_of():
    """A function that reads what a test's page knows."""
    return lambda folder: json.loads(re.search(r'id="setup">(.*?)</', (folder / "index.html").read_text())[1])


@pytest.fixture(scope="session")
def answer(hear, setup_of):
    """A function that saves a listener's file, as the page does. `rate` takes a system and a sentence."""

    def save(test, path, rate, /, count=None, reaction_s=1.0, **fields):
        setup = setup_of(test)
        clips = [trial[-1] for trials in setup["rounds"] for trial in trials]
        answers = [
            {"clip": clip, "answer": rate(*hear(test / "audio" / f"{clip}.wav")), "reaction_s": reaction_s}
            for clip in clips[:count]
        ]
        sheet = {"listener": path.stem, "session": path.stem, "trials": len(clips), "updated": "2027"}
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(setup["header"] | sheet | {"answers": answers} | fields))
        return path

    return save
