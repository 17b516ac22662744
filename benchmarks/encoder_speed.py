"""The default encoder against the machine's matrix-product ceiling, and what its precision changes.

`speed` takes decoded clips to embeddings, with nothing cached. Only the products that a clip needs count as
work, and padding does not. Each round measures the ceiling anew, and the median share is printed.
`precision` holds each precision's embeddings, and its predictions for held-out speakers, against fp32's.
Both also try int8 for the feed-forward layers, which are two thirds of the work.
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
from protovox.encoders.load import DEFAULT_ENCODER
from protovox.encoders.pooling import prepare
from protovox.encoders.pretrained.whisper import WhisperEncoder
from protovox.fewshot.prototypes import Prototypes
from protovox.stats.scores import confusion, encode, macro_f1

TINY_RUNS = ["speed", "precision"]
CPU = torch.device("cpu")
DEFAULT = WhisperEncoder(DEFAULT_ENCODER, CPU)


class Int8Dense:
    """A linear layer in int8, with a scale for each output and a scale and offset for each frame."""

    def __init__(self, dense):
        self.scale = dense.weight.abs().amax(1) / 127
        whole = (dense.weight / self.scale[:, None]).round_()
        self.weight, self.sums, self.dense = whole.to(torch.int8).T.contiguous(), whole.sum(1), dense

    def __call__(self, x):
        low, high = x.amin(1, keepdim=True).clamp_(max=0), x.amax(1, keepdim=True).clamp_(min=1e-12)
        step = (high - low) / 252
        offset = ((high + low) / (2 * step)).round_()
        sums = torch._int_mm(x.mul_(step.reciprocal()).round_().sub_(offset).to(torch.int8), self.weight)
        x = sums.view(torch.float32).copy_(sums).addcmul_(offset, self.sums).mul_(self.scale)
        x = torch.addcmul(self.dense.bias, x, step, out=x)
        return torch.ops.aten.gelu_(x) if self.dense.gelu else x


EXACT, INT8 = WhisperEncoder(DEFAULT_ENCODER, CPU, dtype=torch.float32), WhisperEncoder(DEFAULT_ENCODER, CPU)
for block, exact in zip(INT8.blocks, EXACT.blocks, strict=True):
    block.up, block.down = Int8Dense(exact.up), Int8Dense(exact.down)  # type: ignore[assignment]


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
    print(
        "| Clips | Times real time | GFLOP/s | Ceiling | Share | int8, times as fast |\n" + "|---" * 6 + "|"
    )
    for corpus, count in sized((("emodb", 200), ("ravdess", 200), ("fsdd", 1200)), [("fsdd", 1)]):
        audio = [samples for _, samples in load_corpus(DATA / corpus).take(np.arange(count)).waveforms()]
        heard, work, rows = sum(map(len, audio)) / 16_000, operations(audio) / 1e9, []
        for _ in range(sized(15, 1)):
            ceiling, taken = matrix_ceiling(fastest_dtype(CPU)) / 1e9, seconds(DEFAULT, audio)
            int8 = seconds(INT8, audio)
            rows.append([heard / taken, work / taken, ceiling, work / taken / ceiling, taken / int8])
        cells = "{:.0f} | {:.0f} | {:.0f} | {:.0%} | {:.2f}".format(*map(median, zip(*rows, strict=True)))
        print(f"| {corpus} | {cells} |", flush=True)


def predictions(embedding, labels, folds):
    vectors, predicted = torch.from_numpy(embedding.content), np.empty_like(labels)
    for test in (folds == fold for fold in np.unique(folds)):
        model = Prototypes.fit(vectors[~test], torch.eye(labels.max() + 1)[labels[~test]], standardise=True)
        predicted[test] = model.logits(vectors[test]).argmax(1).numpy()
    return predicted


def precision():
    print("| Clips | Encoder | Least cosine with fp32 | Predictions changed | F1 |\n|---|---|---|---|---|")
    for name in sized(("emodb", "ravdess", "fsdd"), ["fsdd"]):
        corpus, first = load_corpus(DATA / name), None
        corpus = corpus.take(np.arange(len(corpus))[: sized(None, 12) : sized(1, 2)])
        labels, folds = encode(corpus.labels), encode(corpus.column("speaker")) % 6
        for kind, encoder in {"fp32": EXACT, "default": DEFAULT, "int8": INT8}.items():
            embedding = embed(encoder, corpus.waveforms(), len(corpus), keep=False)
            vectors = torch.from_numpy(embedding.values).flatten(1).double()
            predicted = predictions(embedding, labels, folds)
            first = first or (vectors, predicted)
            cosine, changed = torch.cosine_similarity(vectors, first[0]).min(), np.sum(predicted != first[1])
            f1 = macro_f1(confusion(labels, predicted, labels.max() + 1))
            print(f"| {name} | {kind} | {cosine:.5f} | {changed} of {len(labels):,} | {f1:.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "precision"])
    with tempfile.TemporaryDirectory() as os.environ["PROTOVOX_CACHE"]:
        {"speed": speed, "precision": precision}[parser.parse_args().what]()
