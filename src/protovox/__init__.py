"""Judge generated speech against a real corpus, and recognise speech from a few examples."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `protovox --help` loads neither torch nor pandas.
_HOMES = {
    "FewShotClassifier": "protovox.recognition.estimator",
    "InputError": "protovox.errors",
    "SpeechMetric": "protovox.evaluation.metric",
    "on_ray": "protovox.cluster",
    "add": "protovox.recognition.fit",
    "benchmark": "protovox.recognition.benchmark",
    "verify": "protovox.recognition.verify",
    "embed": "protovox.datatools.embed",
    "fit": "protovox.recognition.fit",
    "load_model": "protovox.recognition.store",
    "predict": "protovox.recognition.predict",
    "WaveGan": "protovox.generation.wavegan.model",
    "augment_corpus": "protovox.generation.augment",
    "study_baird": "protovox.studies.baird.study",
    "study_roger": "protovox.studies.roger.study",
    "train_wavegan": "protovox.generation.wavegan.model",
    "demo": "protovox.evaluation.demo",
    "evaluate": "protovox.evaluation.evaluate",
    "inspect": "protovox.datatools.inspect",
    "split": "protovox.datatools.split",
    "select": "protovox.evaluation.select",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'protovox' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
