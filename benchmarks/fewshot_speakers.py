"""Speaker verification: the equal error rate of `verify` on speakers that its model was not fitted on.

python benchmarks/fewshot_speakers.py PATH/TO/data
"""

import sys
from pathlib import Path

import protovox
from protovox.recognition.model import Model

TINY_RUNS = ["{data}"]

for name in ("emodb", "fsdd", "ravdess"):
    model = protovox.fit(Path(sys.argv[1]) / name, label="speaker")
    assert isinstance(model, Model) and model.threshold is not None
    print(f"With a model of {name}: {model.threshold.error}")
