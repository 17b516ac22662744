"""A first report, from speech that comes with the package."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from protovox.corpus.load import load_corpus
from protovox.storage.atomic import StrPath
from protovox.workflows.demo_speech import write_speech
from protovox.workflows.evaluate import evaluate
from protovox.workflows.evaluation_result import Evaluation

_NOTE = (
    "This is a demo, and all its speech is synthetic. Six text-to-speech voices that say left, right, up and "
    "down stand in for a real corpus. The first set is good; each other has a planted fault."
)


def demo(
    out: StrPath = "protovox-demo",
    *,
    embed_audio: bool = False,
    encoder: str | None = None,
    device: str = "auto",
    seed: int = 0,
) -> Evaluation:
    """Evaluate one good set and four faulty ones against a small synthetic corpus.

    The report goes into `out`, and the speech into `out/speech`, as corpora that other commands can read.
    """
    Evaluation.check_out(out)
    reference, *folders = write_speech(Path(out).expanduser() / "speech", np.random.default_rng(seed))
    real = replace(load_corpus(reference), notes=(_NOTE,))
    sets = {folder.name: folder for folder in folders}
    return evaluate(real, sets, out=out, embed_audio=embed_audio, encoder=encoder, device=device, seed=seed)
