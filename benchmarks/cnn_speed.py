"""Episodes of the CNNs against the paper's layers in channels-last, at the same precision.

python benchmarks/cnn_speed.py time EMODB      # the baseline needs about 12 GB in fp32
python benchmarks/cnn_speed.py losses EMODB
"""

import resource
import sys
import time

import numpy as np
import torch
from timing import in_new_process
from tiny import sized

from protovox.corpus.load import load_corpus
from protovox.encoders.hardware import fastest_dtype
from protovox.encoders.trainable.cnn import SmallSpectrogramCnn, SpectrogramCnn
from protovox.fewshot.episodes import Sampler, Shape
from protovox.fewshot.methods.prototypical import Prototypical
from protovox.fewshot.training import Schedule, Trainer

TINY_RUNS = ["time {data}/emodb", "losses {data}/emodb"]


class Plain(SpectrogramCnn):
    """The first block's batch norm is not folded into its convolution."""

    def forward(self, features):
        return self.layer_by_layer(features[:, : self.size**2].view(-1, self.size, self.size))


class SmallPlain(Plain, SmallSpectrogramCnn):
    pass


def train(source, design, shots, episodes):
    """Each episode's seconds and loss, and the process's peak memory in GB."""
    corpus = load_corpus(source)
    torch.manual_seed(0)
    encoder = design()
    features = {row: encoder.features(samples) for row, samples in corpus.waveforms()}
    dtype = fastest_dtype(torch.device("cpu"))
    times = []

    def inputs(rows, _):
        times.append(time.perf_counter())
        return encoder.collate([features[row] for row in rows])

    schedule = Schedule(Shape(None, shots, shots), episodes, autocast=dtype)
    trainer = Trainer(encoder, Prototypical(), inputs, Sampler(corpus.labels), schedule)
    trainer.run()
    seconds = np.diff([*times, time.perf_counter()])
    return seconds, np.array(trainer.losses), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def apart(source, design, shots, episodes):
    design = sized(design, SmallPlain if issubclass(design, Plain) else SmallSpectrogramCnn)
    return in_new_process(train, source, design, sized(shots, 1), sized(episodes, 2))


if __name__ == "__main__":
    what, source = sys.argv[1:]
    if what == "time":
        for designs, shots, episodes in (
            ((SmallSpectrogramCnn, SmallPlain), 5, 30),
            ((SpectrogramCnn, Plain), 20, 3),
        ):
            runs = [apart(source, design, shots, episodes) for design in designs]
            ours, plain = (np.median(seconds[1:]) for seconds, _, _ in runs)
            print(
                f"{designs[0].name}: {ours:.2f} s an episode and {runs[0][2]:.1f} GB, against "
                f"{plain:.2f} s and {runs[1][2]:.1f} GB: {plain / ours:.2f} times faster"
            )
    else:
        for designs, shots, episodes in (
            ((SmallSpectrogramCnn, SmallPlain), 5, 100),
            ((SpectrogramCnn, Plain), 10, 10),
        ):
            for design in designs:
                losses = apart(source, design, shots, episodes)[1].reshape(sized(10, 2), -1).mean(1)
                print(f"{design.__name__:20}{losses.round(2)}", flush=True)
