"""`protovox.SpeechMetric`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from protovox.corpus.batches import batch_columns
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.labels import match_names, renamed
from protovox.corpus.load import Source, load_corpus, load_sets
from protovox.corpus.screen import screen
from protovox.encoders.embedder import Embedder
from protovox.encoders.hardware import Device
from protovox.encoders.load import EncoderSource
from protovox.errors import InputError
from protovox.evaluation.encoding import as_real_set, encode_corpus, encode_real
from protovox.evaluation.evaluator import Evaluator
from protovox.evaluation.findings import diagnose
from protovox.evaluation.loading import screen_all
from protovox.evaluation.results import Diversity, Faults, Finding, Realism, Similarity, Voice, Words
from protovox.evaluation.review import SpeechOptions
from protovox.evaluation.scores.clip_means import measure_error_rates, measure_faults, measure_voice
from protovox.evaluation.scores.distribution import frechet_of
from protovox.evaluation.scores.diversity import measure_diversity
from protovox.evaluation.scores.realism import measure_realism
from protovox.evaluation.scores.similarity import measure_similarity
from protovox.terminal import Printable, number, paragraph
from protovox.text import counted, listed


@dataclass(frozen=True, repr=False)
class CheckpointScores(Printable):
    """What `evaluate` would say of the same clips, short of training on them."""

    clips: int
    similarity: Similarity | None  # None without labels
    diversity: Diversity
    frechet: float | None
    copied: float  # the share of clips that copy a real one
    findings: list[Finding]
    undecided: list[str]
    words: Words | None
    voice: Voice | None
    faults: Faults | None
    realism: Realism
    has_text: bool  # whether the real corpus has, so that `scores` keeps the same keys at every checkpoint

    @property
    def scores(self) -> dict[str, float]:
        """Plain numbers for a logger, always under the same keys; NaN for what the clips cannot show."""
        scores = {
            "f1": self.similarity.f1.value if self.similarity else None,
            "real_f1": self.similarity.real_f1.value if self.similarity else None,
            "novelty": self.diversity.novelty.value,
            "spread": self.diversity.spread.value,
            "realism": self.realism.score.value,
            "frechet": self.frechet,
            "copied": self.copied,
            "faulty": self.faults.share.value if self.faults else None,
        }
        if self.has_text:
            scores["wer"] = self.words.wer.value if self.words else None
            scores["speaker_similarity"] = self.voice.similarity.value if self.voice else None
        return {name: float("nan" if value is None else value) for name, value in scores.items()}

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {number(value)}" for name, value in self.scores.items())
        lines = paragraph(f"{counted(self.clips, 'clip')}: {scores}", "", "  ")
        for finding in self.findings:
            lines += paragraph(f"{finding.code}: {finding.message}", "  ! ")
        return "\n".join(lines)


class SpeechMetric:
    """Fits a real corpus once, then scores a generator's audio at each checkpoint.

    Call it with one batch, or `update` it with several and `compute`. The arguments are `evaluate`'s.
    """

    def __init__(
        self,
        real: Source,
        *,
        language: str | None = None,
        recogniser: str | None = None,
        speaker_encoder: str | None = None,
        skip: str | Sequence[str] = (),
        encoder: EncoderSource | None = None,
        device: Device = "auto",
        seed: int = 0,
        label: str | None = None,
        pattern: str | None = None,
        label_map: Mapping[str, str] | None = None,
        classes: Sequence[str] | None = None,
        skip_bad: bool = False,
    ) -> None:
        loaded = load_corpus(real, ReadOptions(label, pattern, label_map, classes), labelled=None)
        options = SpeechOptions.of(language, recogniser, speaker_encoder, skip, device)
        (corpus,) = screen_all(loaded, [], skip_bad)
        self._label_map, self._picks, self._skip_bad = label_map, classes is not None, skip_bad
        self._embedder = Embedder([corpus], encoder, device)
        self._embedder.uses_stored = False
        if corpus.clips is None and corpus.embedding and not corpus.embedding.settings:
            raise InputError(
                "The real corpus has only your own embeddings. Give its audio, or those of `embed`."
            )
        with _apart_from_training():
            real_set = as_real_set(encode_real(corpus, self._embedder), seed)
            self._evaluator = Evaluator(real_set, embedder=self._embedder, options=options)
            self._evaluator.realism.prepare()
            # A missing or wrong encoder shows now, not mid-training.
            self._embedder.of_audio((), 0, "nothing")
        self._embedder.keeps = False  # a checkpoint's clips never come again
        self._kept: dict[str, list[Any]] = {}

    @property
    def classes(self) -> list[str]:
        """The real corpus's labels, sorted."""
        return self._evaluator.real.corpus.classes

    def __repr__(self) -> str:
        real = self._evaluator.real
        return f"SpeechMetric of {counted(len(real), 'real clip')} in {counted(len(self.classes), 'class')}"

    def __call__(
        self,
        audio: Any,
        labels: Any = None,
        *,
        rate: int,
        lengths: Any = None,
        speakers: Any = None,
        texts: Any = None,
    ) -> CheckpointScores:
        """Score these clips alone. The arguments are those of `update`."""
        return self._score(self._checked(batch_columns(audio, labels, rate, lengths, speakers, texts)))

    def update(
        self,
        audio: Any,
        labels: Any = None,
        *,
        rate: int,
        lengths: Any = None,
        speakers: Any = None,
        texts: Any = None,
    ) -> None:
        """Keep a copy of a batch for `compute`.

        Args:
            audio: A list of waveforms, or an array or tensor shaped (clips, samples) or (clips, 1, samples).
            labels: The class that each clip should have, named as in the real corpus; or one for all.
                Without labels, classes are not scored.
            rate: The audio's sample rate.
            lengths: Each clip's samples, if the batch is padded.
            speakers: The voice that each clip should have, if the generator is told one.
            texts: The words that each clip should say.
        """
        for name, values in self._checked(
            batch_columns(audio, labels, rate, lengths, speakers, texts)
        ).items():
            self._kept.setdefault(name, []).extend(values)

    def compute(self) -> CheckpointScores:
        """Score the batches given since the last `compute`, and forget them."""
        kept, self._kept = self._kept, {}
        if not kept:
            raise InputError("There are no clips to score. Call update() before compute().")
        return self._score(kept)

    def reset(self) -> None:
        """Forget the batches given so far."""
        self._kept = {}

    def _checked(self, columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
        """With the real corpus's labels. A fault shows at the batch that has it, not at `compute`."""
        labels = renamed(columns["label"], self._label_map)
        unknown = sorted(set(labels) - {"", *match_names(labels, self.classes)})
        if unknown and self.classes and not self._picks:
            raise InputError(
                f"The batch has labels that the real corpus lacks: {listed(unknown)}. Its classes are "
                f"{listed(self.classes, 40)}. Give names, such as metric.classes[position], or a label_map."
            )
        broken = sum(not np.isfinite(clip).all() for clip in columns["audio"] if clip.dtype.kind == "f")
        if broken and not self._skip_bad:
            raise InputError(
                f"The batch has non-finite samples (NaN or infinity) in {counted(broken, 'clip')}. To leave "
                "such clips out, make the metric with skip_bad=True."
            )
        return columns | {"label": labels}

    def _score(self, columns: dict[str, list[Any]]) -> CheckpointScores:
        real = self._evaluator.real
        options = ReadOptions(classes=self.classes if self._picks else None)
        _, sets = load_sets(real.corpus, {"checkpoint": columns}, options, labelled=None)
        (corpus,) = screen(sets, skip_bad=self._skip_bad)
        with _apart_from_training():
            scored = self._evaluator.score(encode_corpus(corpus, self._embedder, real))
            diagnosis = diagnose(scored)
            return CheckpointScores(
                len(corpus),
                measure_similarity(scored) if scored.clips.labelled else None,
                measure_diversity(scored),
                frechet_of(scored),
                float(np.mean(scored.provenance.matches.originals >= 0)),
                diagnosis.findings,
                list(diagnosis.undecided),
                measure_error_rates(scored)[0],
                measure_voice(scored)[0],
                measure_faults(scored)[0],
                measure_realism(scored)[0],
                any(real.corpus.column("text")),
            )


@contextmanager
def _apart_from_training() -> Iterator[None]:
    """The loop's mixed precision and default device must not reach the scores."""
    with torch.autocast("cpu", enabled=False), torch.device("cpu"), torch.no_grad():
        yield
