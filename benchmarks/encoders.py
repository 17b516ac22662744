"""Every encoder and training option on spoken digits, through `fit`, with each speaker held out in turn.

    OMP_NUM_THREADS=1 python benchmarks/encoders.py PATH/TO/DATA ANSWERS [ROW ...]

DATA holds `fsdd` and `emodb`. Each row's answers are kept in the folder ANSWERS, so rows can be run apart.
Times are CPU seconds of one `fit`; a frozen encoder's is the first, made with an empty cache.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tiny import sized

import protovox
from protovox.corpus.load import load_corpus
from protovox.encoders.load import load_encoder
from protovox.encoders.pretrained.checkpoint import read_weights
from protovox.encoders.pretrained.whisper import encoder_key
from protovox.fewshot.held_out import uar_estimate
from protovox.recognition.model import Model
from protovox.stats.intervals import jackknife
from protovox.stats.scores import encode

TINY_RUNS = ["{data} answers whisper-base from-phones"]
ROWS: dict[str, tuple[dict, str | None]] = {  # name: the options of `fit`, and the row to compare with
    "gru": ({"encoder": "gru"}, None),
    "ligru": ({"encoder": "ligru"}, None),
    "quaternion": ({"encoder": "quaternion"}, None),
    "sincnet": ({"encoder": "sincnet"}, None),
    "gru-paper": ({"encoder": "gru-paper"}, None),
    "cnn-small": ({"encoder": "cnn-small"}, None),
    "cnn": ({"encoder": "cnn"}, None),
    "whisper-tiny": ({"encoder": "openai/whisper-tiny"}, None),
    "whisper-base": ({}, None),
    "whisper-small": ({"encoder": "openai/whisper-small"}, None),
    "wav2vec2": ({"encoder": "facebook/wav2vec2-base-960h"}, None),
    "also-predict": ({"encoder": "gru", "also_predict": "speaker"}, "gru"),
    "adversarial": ({"encoder": "gru", "adversarial": "speaker"}, "gru"),
    "augment-with": ({"encoder": "gru", "augment_with": "speed,noise=10:40"}, "gru"),
    "from-phones": ({"fine_tune": True}, "gru"),
    "fine-tune": ({"fine_tune": True}, "whisper-base"),
}


def answers(name, data, scratch):
    options, table, parts = ROWS[name][0], load_corpus(data / "fsdd").table, []
    if options.get("encoder") == "gru" or options.get("fine_tune"):
        options = options | {"steps": sized(None, 1)}
    if name == "from-phones":
        protovox.fit(
            data / "emodb" / "phones.csv", encoder="gru", steps=sized(None, 1), out=scratch / "phones"
        )
        options = options | {"encoder": str(scratch / "phones")}
    for speaker, test in list(table.groupby("speaker"))[: sized(None, 2)]:
        started = time.process_time()
        model = protovox.fit(table[table["speaker"] != speaker], **options)
        seconds = time.process_time() - started
        assert isinstance(model, Model)
        trained = sum(each.numel() for each in model.trained.parameters()) if model.trained else 0
        predicted = protovox.predict(model, test.drop(columns="label")).predicted
        parts.append(test[["speaker", "label"]].assign(predicted=predicted, seconds=seconds, trained=trained))
    return pd.concat(parts)


def frozen_parameters(name):
    """Of the layers that run."""
    encoder = load_encoder(name)
    if hasattr(encoder, "network"):
        return sum(each.numel() for each in encoder.network.parameters())
    weights = read_weights(
        encoder.settings["encoder"], lambda key: encoder_key(key, range(-1, encoder.layers[-1]))
    )
    return sum(each.numel() for each in weights.values())


def gain(row, baseline):
    """Paired over speakers, who each say every digit equally often."""
    recalls = [
        (each["label"] == each["predicted"]).groupby(each["speaker"]).mean() for each in (row, baseline)
    ]
    parts = np.stack([recalls[0] - recalls[1], np.ones(len(recalls[0]))], axis=1)
    found = jackknife(np.arange(len(parts)), parts, lambda sums: sums[..., 0] / sums[..., 1]).estimate()
    return f", gain {found.value:+.3f} ({found.low:+.3f} to {found.high:+.3f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("answers", type=Path)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    options = parser.parse_args()
    options.answers.mkdir(parents=True, exist_ok=True)

    def row(name):
        if not (file := options.answers / f"{name}.csv").exists():
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["PROTOVOX_CACHE"] = scratch
                answers(name, options.data, Path(scratch)).to_csv(file, index=False)
        return pd.read_csv(file)

    for name in options.rows:
        found, baseline = row(name), ROWS[name][1]
        recall = uar_estimate(encode(found["speaker"]), found["label"].values, found["predicted"].values)
        worst = (found["label"] == found["predicted"]).groupby(found["speaker"]).mean().min()
        trained = found["trained"][0]
        print(
            f"{name:14} UAR {recall.value:.3f} ({recall.low:.2f} to {recall.high:.2f}), worst "
            f"{worst:.2f}, {trained or frozen_parameters(ROWS[name][0].get('encoder')):,} parameters, "
            f"{found['seconds'].mean() if trained else found['seconds'][0]:.0f} s"
            + (gain(found, row(baseline)) if baseline else ""),
            flush=True,
        )


if __name__ == "__main__":
    main()
