"""An episode of the full-size CNN against the same network in plain fp32: time, memory and loss curves.

python benchmarks/cnn_speed.py time EMODB      # the baseline needs about 12 GB
python benchmarks/cnn_speed.py losses EMODB
"""

import resource
import sys
import time
from typing import Any

import numpy as np
import torch
from timing import in_new_process
from tiny import sized
from torch import nn

from protovox.corpus.load import load_corpus
from protovox.encoders.hardware import fastest_dtype
from protovox.encoders.trainable.cnn import SmallSpectrogramCnn, SpectrogramCnn
from protovox.fewshot.episodes import Sampler, Shape
from protovox.fewshot.methods.prototypical import Prototypical
from protovox.fewshot.training import Schedule, Trainer

TINY_RUNS = ["time {data}/emodb", "losses {data}/emodb"]


class Plain(SpectrogramCnn):
    """Stock layers, with torch's default memory layout."""

    def forward(self, features):
        levels = features[:, : self.size**2].view(-1, self.size, self.size)
        images = self.colours[levels.int()].permute(0, 3, 1, 2).contiguous()
        block: Any  # torch does not know the types of a ModuleList's members
        for block in self.blocks:
            if block is self.blocks[-1]:  # the layout decides which units are dropped, so match the other's
                images = self.dropout(images.contiguous(memory_format=torch.channels_last)).contiguous()
            images = nn.functional.max_pool2d(block.norm(block.convolution(images)).relu_(), block.pooling)
        return images.flatten(1)


class SmallPlain(Plain, SmallSpectrogramCnn):
    pass


def train(source, design, shots, episodes):
    """Each episode's seconds and loss, and the process's peak memory in GB."""
    corpus = load_corpus(source)
    torch.manual_seed(0)
    encoder = design()
    features = {row: encoder.features(samples) for row, samples in corpus.waveforms()}
    dtype = None if isinstance(encoder, Plain) else fastest_dtype(torch.device("cpu"))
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
        runs = {"protovox": apart(source, SpectrogramCnn, 20, 6), "plain fp32": apart(source, Plain, 20, 2)}
        for name, (seconds, losses, peak) in runs.items():
            print(f"{name}: {seconds.round(2)} s, {peak:.1f} GB, losses {losses.round(3)}")
        ours, plain = (np.median(seconds[1:]) for seconds, _, _ in runs.values())
        print(f"{plain / ours:.1f} times faster on {torch.get_num_threads()} threads, after one episode each")
    else:
        for designs, shots, episodes in (
            ((SmallSpectrogramCnn, SmallPlain), 5, 100),
            ((SpectrogramCnn, Plain), 10, 10),
        ):
            for design in designs:
                losses = apart(source, design, shots, episodes)[1].reshape(sized(10, 2), -1).mean(1)
                print(f"{design.__name__:20}{losses.round(2)}", flush=True)
