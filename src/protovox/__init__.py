"""Judge generated speech against a real corpus, and recognise speech from a few examples."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `protovox --help` loads neither torch nor pandas.
_HOMES = {
    "FewShotClassifier": "protovox.workflows.classifier",
    "InputError": "protovox.errors",
    "SpeechMetric": "protovox.workflows.metric",
    "on_ray": "protovox.cluster",
    "add": "protovox.workflows.fit",
    "benchmark": "protovox.workflows.benchmark",
    "verify": "protovox.workflows.verify",
    "embed": "protovox.workflows.embed",
    "fit": "protovox.workflows.fit",
    "load_model": "protovox.workflows.recognition.store",
    "predict": "protovox.workflows.predict",
    "WaveGan": "protovox.workflows.wavegan",
    "augment_corpus": "protovox.workflows.augment",
    "study_baird": "protovox.workflows.baird.study",
    "study_roger": "protovox.workflows.roger.study",
    "train_wavegan": "protovox.workflows.wavegan",
    "demo": "protovox.workflows.demo",
    "evaluate": "protovox.workflows.evaluate",
    "inspect": "protovox.workflows.inspect",
    "split": "protovox.workflows.split",
    "select": "protovox.workflows.select",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'protovox' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
