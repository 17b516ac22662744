"""What pre-training gains with five labels a class, on speakers heard neither in pre-training nor in `fit`.

    OMP_NUM_THREADS=1 python benchmarks/pretraining.py PATH/TO/DATA WORK [--corpus emodb] [--rows ROW ...]

DATA holds `fsdd`, `emodb`, `excerpts` and `speechocean`. The encoders and each row's answers are kept in
the folder WORK, so rows can be run apart. The settings were chosen on george and nicolas, who are not tested.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from tiny import sized

import protovox
from protovox.corpus.load import load_corpus

TINY_RUNS = ["{data} pretraining --rows scratch long"]
TESTED = {"fsdd": [("jackson", "theo"), ("lucas", "yweweler")], "emodb": [("03", "08", "10", "09")]}
SHOTS, DRAWS = 5, sized(3, 1)
ROWS: dict[str, tuple[str | None, dict]] = {  # name: what is pre-trained, and the options of `fit`
    "scratch": (None, {"encoder": "gru", "steps": sized(None, 1)}),
    "frozen": ("gru", {}),
    "fine-tuned": ("gru", {"fine_tune": True}),
    "whisper": (None, {}),
    "long": ("long", {}),
    "unnamed": ("unnamed", {}),
    "one-step": ("one-step", {}),
    "sentences": ("sentences", {}),
    "ligru": ("ligru", {}),
    "quaternion": ("quaternion", {}),
}


def one_recording(clips, path):
    """Joins the clips in random order, with pauses of faint noise."""
    random, parts = np.random.default_rng(0), []
    for file in random.permutation(clips.path):
        samples, rate = soundfile.read(file)
        parts += [samples, np.zeros(int(random.uniform(0.3, 1.5) * rate))]
    joined = np.concatenate(parts)
    soundfile.write(path, joined + random.normal(0, 3e-4, len(joined)), rate)
    return path


def pretrained(kind, clips, data, work, fold):
    out = work / (kind if kind == "sentences" else f"{kind}-{fold}")
    if not (out / "encoder.json").exists():
        audio = clips[["path"] if kind == "unnamed" else ["path", "speaker"]]
        if kind == "long":
            audio = one_recording(clips, work / "long.wav")
        if kind == "sentences":
            tables = [load_corpus(data / name, labelled=False).table for name in ("excerpts", "speechocean")]
            audio = pd.concat(tables)[["path", "speaker"]]
        encoder, steps = (
            kind if kind in ("ligru", "quaternion") else "gru",
            1 if kind == "one-step" else sized(None, 1),
        )
        started = time.process_time()
        print(protovox.pretrain(audio, encoder=encoder, steps=steps, out=out))
        print(f"That took {time.process_time() - started:.0f} CPU seconds.", flush=True)
    return out


def answers(name, data, corpus, work):
    (kind, options), table, parts = ROWS[name], load_corpus(data / corpus).table, []
    for fold, speakers in enumerate(sized(TESTED[corpus], [table.speaker[:1]])):
        test, others = table[table.speaker.isin(speakers)], table[~table.speaker.isin(speakers)]
        if kind:
            options = options | {"encoder": pretrained(kind, others, data, work, fold)}
        for draw in range(DRAWS):
            labelled = others.groupby("label").sample(SHOTS, random_state=draw)
            model = protovox.fit(labelled, seed=draw, **options)
            right = protovox.predict(model, test.drop(columns="label")).predicted == test.label
            parts.append(test[["speaker", "label"]].assign(fold=fold, draw=draw, right=right))
    return pd.concat(parts)


def uar(answered, by):
    return answered.groupby([*by, "label"]).right.mean().groupby(by).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--corpus", choices=TESTED, default="fsdd")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    arguments = parser.parse_args()
    work, found = arguments.work / arguments.corpus, {}
    work.mkdir(parents=True, exist_ok=True)
    print("| Row | UAR | Worst speaker | Gain over scratch | Least gain of a run |")
    for name in dict.fromkeys(["scratch", *arguments.rows]):
        if not (file := work / f"{name}.csv").exists():
            answers(name, arguments.data, arguments.corpus, work).to_csv(file, index=False)
        answered = pd.read_csv(file)
        found[name] = runs = uar(answered, ["fold", "draw"])
        gains, worst = runs - found["scratch"], uar(answered, ["speaker"]).min()
        print(
            f"| {name} | {runs.mean():.3f} | {worst:.2f} | {gains.mean():+.3f} | {gains.min():+.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
