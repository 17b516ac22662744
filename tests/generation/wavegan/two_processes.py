"""Run by torchrun: the command with a tiny preset, after which each process saves the state that it holds."""

import os
import sys

import torch
from safetensors.torch import save_file

from protovox.cli.app import app
from protovox.generation.wavegan import trainer

trainers, step = [], trainer.Trainer.step
trainer.Trainer.step = lambda self: (trainers.append(self), step(self))
trainer.fastest_dtype = lambda _: torch.float32
trainer.PRESETS["cpu"] = trainer.Settings(2, 4, 2, conditional=True)
app(
    ["wavegan", "train", sys.argv[1], "--out", sys.argv[2], "--steps", "2", "--device", "cpu"],
    standalone_mode=False,
)
save_file(trainers[-1].state(), f"{sys.argv[2]}-{os.environ['RANK']}")
