"""The default encoder against the machine's matrix-product ceiling, and what its precision changes.

`speed` takes decoded clips to embeddings, with nothing cached. Only the products that a clip needs count as
work, and padding does not. Each round measures the ceiling anew, and the median share is printed.
`precision` holds each precision against fp32. It gives the UAR on held-out speakers, and what a classifier
that was fitted on fp32 embeddings answers when the test clips are encoded in the other precision.
"""

import argparse
import os
import tempfile
import time
from statistics import median

import numpy as np
import torch
from timing import matrix_ceiling
from tiny import DATA, sized

from protovox.corpus.load import load_corpus
from protovox.encoders.embedder import embed
from protovox.encoders.hardware import fastest_dtype
from protovox.encoders.int8 import has_int8
from protovox.encoders.load import DEFAULT_ENCODER
from protovox.encoders.pooling import prepare
from protovox.encoders.pretrained.whisper import WhisperEncoder
from protovox.fewshot.prototypes import Prototypes
from protovox.stats.scores import confusion, encode, uar

TINY_RUNS = ["speed", "precision --corpora fsdd"]
CPU = torch.device("cpu")
DEFAULT = WhisperEncoder(DEFAULT_ENCODER, CPU)


def operations(audio):
    frames = np.array([-(len(prepare(each)) // 160 // -2) for each in audio])
    convolutions = 6 * (2 * DEFAULT.bands + DEFAULT.width)
    layers = len(DEFAULT.blocks) * (24 * DEFAULT.width + 4 * frames)
    return (frames * DEFAULT.width * (convolutions + layers)).sum()


def seconds(encoder, audio):
    start = time.perf_counter()
    embed(encoder, enumerate(audio), len(audio), keep=False)
    return time.perf_counter() - start


def speed():
    print(f"Precision: {DEFAULT.settings['precision']}\n")
    print(
        "| Clips | Times real time | GFLOP/s | Ceiling | Share | Times as fast as fp32 |\n" + "|---" * 6 + "|"
    )
    exact = WhisperEncoder(DEFAULT_ENCODER, CPU, dtype=torch.float32)
    for corpus, count in sized((("emodb", 100), ("ravdess", 100), ("fsdd", 600)), [("fsdd", 1)]):
        audio = [samples for _, samples in load_corpus(DATA / corpus).take(np.arange(count)).waveforms()]
        heard, work, rows = sum(map(len, audio)) / 16_000, operations(audio) / 1e9, []
        for _ in range(sized(3, 1)):
            ceiling, taken = matrix_ceiling(DEFAULT.dtype) / 1e9, seconds(DEFAULT, audio)
            in_fp32 = seconds(exact, audio)
            rows.append([heard / taken, work / taken, ceiling, work / taken / ceiling, in_fp32 / taken])
        cells = "{:.0f} | {:.0f} | {:.0f} | {:.0%} | {:.2f}".format(*map(median, zip(*rows, strict=True)))
        print(f"| {corpus} | {cells} |", flush=True)


def predictions(training, tested, labels, folds):
    predicted = np.empty_like(labels)
    for test in (folds == fold for fold in np.unique(folds)):
        model = Prototypes.fit(training[~test], torch.eye(labels.max() + 1)[labels[~test]], standardise=True)
        predicted[test] = model.logits(tested[test]).argmax(1).numpy()
    return predicted


def precision(names):
    print("| Clips | Precision | Least cosine | UAR | Changed | Fitted in fp32: UAR | Changed |")
    print("|---" * 7 + "|")
    dtypes = [torch.float32, *{fastest_dtype(CPU)} - {torch.float32}, *[torch.int8] * has_int8()]
    encoders = [WhisperEncoder(DEFAULT_ENCODER, CPU, dtype=dtype) for dtype in dtypes]
    for name in names:
        corpus = load_corpus(DATA / name)
        corpus = corpus.take(np.arange(len(corpus))[: sized(None, 12) : sized(1, 2)])
        labels, folds = encode(corpus.labels), encode(corpus.column("speaker")) % 6
        embedded = [embed(each, corpus.waveforms(), len(corpus), keep=False).content for each in encoders]
        exact = torch.from_numpy(embedded[0])
        expected = predictions(exact, exact, labels, folds)
        for encoder, own in zip(encoders, map(torch.from_numpy, embedded), strict=True):
            cells = [
                name,
                str(encoder.settings["precision"]),
                f"{torch.cosine_similarity(own, exact).min():.5f}",
            ]
            for training in (own, exact):
                predicted = predictions(training, own, labels, folds)
                score = uar(confusion(labels, predicted, labels.max() + 1))
                cells += [f"{score:.4f}", f"{np.sum(predicted != expected)} of {len(labels):,}"]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "precision"])
    parser.add_argument("--corpora", nargs="+", default=["emodb", "ravdess", "fsdd"], help="for precision")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["PROTOVOX_CACHE"]:
        speed() if arguments.what == "speed" else precision(arguments.corpora)
