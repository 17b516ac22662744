"""`protovox.demo`: a first report, from synthetic speech that comes with the package."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from protovox.audio.clip import RATE, Waveform
from protovox.audio.files import wav_bytes
from protovox.audio.transforms.waveform import add_noise, time_shift
from protovox.corpus.load import load_corpus
from protovox.corpus.write import write_manifest
from protovox.encoders.hardware import Device
from protovox.evaluation.evaluate import evaluate
from protovox.evaluation.report.result import Evaluation
from protovox.storage.atomic import StrPath, atomic_folder

REFERENCE = "synthetic-reference"
_WITH_TEXT = ("ljspeech", "awb", "cori", "rms")  # the clearer voices; transcribing all would be slow
_SHIPPED = Path(__file__).parent / "demo_corpus"


@dataclass(frozen=True, eq=False)
class Take:
    """One clip of the demo."""

    samples: Waveform
    label: str
    speaker: str
    text: str = ""


def write_speech(folder: Path, rng: np.random.Generator) -> list[Path]:
    """Write the reference corpus and the candidate sets as folders of WAV files; returns those folders."""
    corpora = _corpora(rng)
    with atomic_folder(folder) as stage:
        for name, takes in corpora.items():
            (stage / name).mkdir()
            rows = [
                (f"{name}-{n:03}.wav", take.label, take.speaker, take.text) for n, take in enumerate(takes, 1)
            ]
            for (file, *_), take in zip(rows, takes, strict=True):
                (stage / name / file).write_bytes(wav_bytes(take.samples))
            table = pd.DataFrame(rows, columns=["path", "label", "speaker", "text"])
            write_manifest(table, stage / name / "metadata.csv")
    return [folder / name for name in corpora]


def _corpora(rng: np.random.Generator) -> dict[str, list[Take]]:
    reference, with_text = _shipped("reference"), _shipped("new")
    new = [replace(take, text="") for take in with_text]
    swap = {"left": "right", "right": "left"}
    one_of_each = {take.label: take.samples for take in new[2::8] if take.speaker == "rms"}

    def nudged(samples: Waveform) -> Waveform:
        return time_shift(samples, rng.uniform(-0.03, 0.03)) * np.float32(rng.uniform(0.4, 1))

    return {
        REFERENCE: reference,
        "new-voices": with_text,
        "swapped-labels": [replace(take, label=swap.get(take.label, take.label)) for take in new],
        "copies": [Take(nudged(take.samples), take.label, "") for take in reference[::3]],
        "one-take": [replace(take, samples=nudged(one_of_each[take.label])) for take in new[::2]],
        "noisy": [replace(take, samples=add_noise(take.samples, 10, rng)) for take in new[::2]],
        "broken": [_broken(take, number, rng) for number, take in enumerate(with_text[:64])],
    }


def _broken(take: Take, number: int, rng: np.random.Generator) -> Take:
    """Give half of the takes one of the faults that a TTS system has."""
    samples, middle = take.samples, len(take.samples) // 2
    faults = {
        1: lambda: np.concatenate([samples[:middle], np.zeros(2 * RATE, np.float32), samples[middle:]]),
        2: lambda: np.concatenate([samples, rng.normal(0, 0.05, RATE).astype(np.float32)]),
        4: lambda: np.concatenate([samples, samples]),
        6: lambda: samples * 0 if number % 16 < 8 else np.concatenate([samples, samples]),
    }
    return replace(take, samples=faults.get(number % 8, lambda: samples)())


def _shipped(group: str) -> list[Take]:
    takes = []
    clips = pd.read_csv(_SHIPPED / "clips.csv")
    for speaker, rows in clips[clips["group"] == group].groupby("speaker", sort=False):
        samples, _ = soundfile.read(_SHIPPED / f"{speaker}.opus", dtype="float32")
        takes += [
            Take(samples[r.first_sample : r.end_sample], r.label, speaker, r.text * (speaker in _WITH_TEXT))
            for r in rows.itertuples()
        ]
    return takes


_NOTE = (
    "This is a demo, and all its speech is synthetic. Six text-to-speech voices that say left, right, up and "
    "down stand in for a real corpus. The first set is good; each other has a planted fault."
)


def demo(
    out: StrPath = "protovox-demo",
    *,
    embed_audio: bool = False,
    encoder: str | None = None,
    device: Device = "auto",
    seed: int = 0,
) -> Evaluation:
    """Evaluate one good set and five faulty ones against a small synthetic corpus.

    The report goes into `out`, and the speech into `out/speech`, as corpora that other commands can read.
    """
    Evaluation.check_out(out)
    reference, *folders = write_speech(Path(out).expanduser() / "speech", np.random.default_rng(seed))
    real = replace(load_corpus(reference), notes=(_NOTE,))
    sets = {folder.name: folder for folder in folders}
    return evaluate(real, sets, out=out, embed_audio=embed_audio, encoder=encoder, device=device, seed=seed)
