"""Labels that belong to the speaker, on RAVDESS's actors: chance, sex, a simulated severity and a confound.

No patient is involved. A severity from 0 to 100 is drawn for each actor, whose clips are then slowed by up to
half and smeared over up to 90 ms. Every actor goes through the same resynthesis.
"""

import argparse

import numpy as np
import pandas as pd
import soundfile
import torch
from planted import noise
from scipy.ndimage import gaussian_filter1d
from tiny import DATA

import protovox
from protovox.terminal import interval, number

TINY_RUNS = ["--draws 1"]


def impair(samples, severity):
    options: dict = {"n_fft": 512, "hop_length": 128, "window": torch.hann_window(512, dtype=torch.float64)}
    spectrum = torch.stft(torch.tensor(samples), **options, return_complex=True).numpy()
    frames = np.arange(0, spectrum.shape[1] - 1, 1 / (1 + severity / 200)).astype(int)
    magnitude = gaussian_filter1d(abs(spectrum)[:, frames], 0.01 + severity / 35, axis=1)
    phase = np.cumsum(np.diff(np.angle(spectrum), axis=1)[:, frames], axis=1)
    return torch.istft(torch.tensor(magnitude * np.exp(1j * phase)), **options).numpy()


def draw(rows, values, rng):
    return rows.speaker.map(dict(zip(sorted(set(rows.speaker)), rng.permutation(values), strict=True)))


def show(model):
    for name, score in model.findings.figures.items():
        print(f"  {name:20} {number(score.value)} ({interval(score)})")
    print(f"  p = {model.findings.p_value:.3f}; confounds named: {named(model)}")


def named(model):
    return [each.name for each in model.findings.shortcuts if each.named]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=50)
    parser.add_argument("--out", help="a folder for the severity model and its report")
    arguments, rng = parser.parse_args(), np.random.default_rng(1)
    rows = pd.read_csv(DATA / "ravdess/metadata.csv", dtype=str)[::3].drop(columns=["label", "fold"])
    audio = [soundfile.read(DATA / "ravdess" / path)[0] for path in rows.pop("path")]
    rows = rows.assign(audio=audio, rate=16000)
    actors = rows.speaker.nunique()
    groups = ["patient", "control"] * (actors // 2)

    print(f"Random labels, {arguments.draws} draws")
    models: list = [
        protovox.fit(rows.assign(label=draw(rows, groups, rng)), seed=n) for n in range(arguments.draws)
    ]
    for name in ("mean_recall", "auc"):
        print(f"  mean {name:15} {np.mean([each.findings.figures[name].value for each in models]):.3f}")
        covered = [
            each.findings.figures[name].low <= 0.5 <= each.findings.figures[name].high for each in models
        ]
        print(f"  intervals with 0.5:  {sum(covered)}")
    print(f"  significant at 0.05: {sum(each.findings.p_value <= 0.05 for each in models)}")
    print(f"  with a confound named: {[named(each) for each in models if named(each)]}")

    print("Sex")
    show(protovox.fit(rows, label="sex"))

    print("Simulated severity")
    severity = draw(rows, rng.uniform(0, 100, actors).round(), rng)
    impaired = rows.assign(audio=list(map(impair, audio, severity)), label=severity)
    show(protovox.fit(impaired, numeric=True, out=arguments.out))

    labelled = rows.assign(label=draw(rows, groups, rng))
    print("Random labels, as recorded")
    show(protovox.fit(labelled))
    print("The same, with noise 40 dB below the speech in one group")
    noisy = [
        noise(x, 40, rng) if label == "patient" else x for x, label in zip(audio, labelled.label, strict=True)
    ]
    show(protovox.fit(labelled.assign(audio=noisy)))
