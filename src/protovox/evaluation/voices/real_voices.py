"""Speaker similarity of clips to the voices that they name, and which clips have the wrong voice.

    voices = RealVoices(corpus, embeddings, speakers, groups, speaker_encoder, device, embed)
    scores = voices.score(corpus, embeddings, intended, made_from)  # a `VoiceScores`
    voices.match_names(corpus, embeddings, intended)  # {"01": True, "02": False}

A clip is compared with the recording in its `reference` column, or else with the mean of its speaker's real
clips. Held-out real clips are scored in the same way, as the baseline. The similarity is the cosine in a
space that is fitted on the real corpus or, with a speaker encoder, the plain cosine of its embeddings.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import BLOCK, EmbeddingMatrix, Embeddings
from protovox.encoders.hardware import Device
from protovox.encoders.pretrained.speaker import SpeakerEncoder
from protovox.evaluation.voices.builtin import BuiltinScorer, EmbedAudio
from protovox.evaluation.voices.rule import FALSE_ALARMS, LEAST_BASELINE
from protovox.evaluation.voices.sample import (
    TOO_FEW,
    Claims,
    RealSample,
    VoiceScores,
    random_ranks,
    read_references,
)
from protovox.stats.scores import Codes, Floats, mean_by, sum_by, unit_length

__all__ = ["RealVoices", "VoiceScores"]

_MOST_REAL, _MOST_REAL_TRAINED = 1000, 300  # clips that are sampled; a speaker encoder is far slower
_MOST_A_NAME = 20  # clips by which `match_names` judges a name
_NO_VOICE = "No clip names a real speaker or a reference. Add a speaker or a reference column."


class RealVoices:
    """The voices of a real corpus. Nothing is fitted or embedded until a set needs it.

    Args:
        corpus, embeddings: The real corpus, which may lack audio, and its embeddings.
        speakers: Each row's speaker. Give all rows one name if the corpus is one voice. Rows with "" are
            left out, unless all have it; then only references can be compared.
        groups: A number for each row, shared by duplicates and by clips of one source.
        speaker_encoder: A trained x-vector model, or None. It is loaded at once, so a wrong name fails early.
        embed: Embeds more audio as `embeddings` were made (`Embedder.of_audio`), or None if nothing can.
    """

    def __init__(
        self,
        corpus: Corpus,
        embeddings: Embeddings,
        speakers: Texts,
        groups: Codes,
        speaker_encoder: str | None = None,
        device: Device = "auto",
        embed: EmbedAudio | None = None,
    ) -> None:
        self._real = RealSample(corpus, speakers, groups, _MOST_REAL)
        self._embeddings, self._embed = embeddings, embed
        self._scorers: dict[bool, BuiltinScorer] = {}
        self._trained = None
        if speaker_encoder is not None:
            sample = RealSample(corpus, speakers, groups, _MOST_REAL_TRAINED)
            self._trained = TrainedScorer(sample, SpeakerEncoder(speaker_encoder, device))

    def score(
        self, corpus: Corpus, embeddings: Embeddings, intended: Texts, made_from: Codes | None = None
    ) -> VoiceScores:
        """Score a set. `intended` is the real speaker that each clip should sound like, or "".

        `made_from` is the real row that each clip copies or was made from, or -1. That row's group is left
        out of the speaker's mean that the clip is compared with.
        """
        made_from = np.full(len(corpus), -1) if made_from is None else made_from
        claims = Claims(self._real.number(intended), corpus.column("reference"), made_from)
        rows = np.flatnonzero((claims.voice >= 0) | (claims.reference != ""))
        similarity, wrong = np.full(len(corpus), np.nan), np.zeros(len(corpus), bool)
        if not len(rows):
            return VoiceScores(similarity, wrong, rows, similarity[:0], wrong[:0], _NO_VOICE)
        if len(rows) < len(corpus):
            corpus, embeddings, claims = corpus.take(rows), embeddings.take(rows), claims.take(rows)
        scores = self._score(corpus, embeddings, claims)
        similarity[rows], wrong[rows] = scores.similarity, scores.wrong
        return replace(scores, similarity=similarity, wrong=wrong)

    def match_names(self, corpus: Corpus, embeddings: Embeddings, intended: Texts) -> dict[str, bool]:
        """Say for each real speaker in `intended` whether most of the clips so named have that voice.

        It samples the clips, and never uses the speaker encoder. It is empty if too few real clips can tell.
        """
        voice = self._real.number(intended)
        rows = np.flatnonzero((voice >= 0) & (random_ranks(voice) < _MOST_A_NAME))
        if not len(rows) or (builtin := self._builtin(corpus)).rule is None:
            return {}
        claims = Claims(voice[rows], np.full(len(rows), "", object), np.full(len(rows), -1))
        wrong = builtin.score(corpus.take(rows), embeddings.take(rows), claims).wrong
        shares = mean_by(claims.voice, wrong.astype(float))
        return {self._real.names[number]: bool(shares[number] < 0.5) for number in np.unique(claims.voice)}

    def _score(self, corpus: Corpus, embeddings: Embeddings, claims: Claims) -> VoiceScores:
        if self._trained is None:
            return self._builtin(corpus).score(corpus, embeddings, claims)
        scores = self._trained.score(corpus, claims)
        if not scores.undecided:
            return scores
        # A real corpus of one voice has no strangers by which to set a trained model's threshold.
        builtin = self._builtin(corpus).score(corpus, embeddings, claims)
        real_wrong = np.isin(scores.real_rows, builtin.real_rows[builtin.real_wrong])
        return replace(scores, wrong=builtin.wrong, real_wrong=real_wrong, undecided=builtin.undecided)

    def _builtin(self, corpus: Corpus) -> BuiltinScorer:
        with_audio = corpus.clips is not None and self._real.corpus.clips is not None
        if with_audio not in self._scorers:
            self._scorers[with_audio] = BuiltinScorer(self._real, self._embeddings, self._embed, with_audio)
        return self._scorers[with_audio]


class TrainedScorer:
    """Plain cosines of a speaker encoder's embeddings, each scaled to unit length before any averaging.

    A voice is wrong below the lowest 1% of the real clips' similarities, or below the point half-way between
    their median and that with other speakers, whichever is lower.
    """

    def __init__(self, real: RealSample, encoder: SpeakerEncoder) -> None:
        self._real, self._encoder = real, encoder

    def score(self, corpus: Corpus, claims: Claims) -> VoiceScores:
        """Score clips that each name a speaker or a reference."""
        blocks = np.array_split(np.arange(len(corpus)), -(-len(corpus) // BLOCK))
        similarity = np.concatenate(
            [
                self._similarity(self._encoder.embed_corpus(corpus.take(rows)), claims.take(rows))
                for rows in blocks
            ]
        )
        has_reference, wrong = claims.reference != "", np.zeros(len(corpus), bool)
        for kind in np.unique(has_reference).tolist():
            wrong |= (has_reference == kind) & (similarity < self._baseline(kind)[1])
        baseline, threshold = self._baseline(claims.to_references)
        undecided = TOO_FEW if np.isnan(threshold) else ""
        scores = self._real.scores(similarity, wrong, baseline, baseline < threshold, undecided)
        return replace(scores, to_references=claims.to_references, speaker_encoder=self._encoder.name)

    def _similarity(self, clips: EmbeddingMatrix, claims: Claims) -> Floats:
        real, targets = self._real, self._sums[claims.voice]
        related = real.related(claims.made_from)
        for row in np.flatnonzero(related >= 0).tolist():
            left_out = (real.groups == real.groups[related[row]]) & (real.speakers == claims.voice[row])
            targets[row] -= self._embeddings[left_out].sum(axis=0)
        known = (claims.voice >= 0) & (np.linalg.norm(targets, axis=1) > 1e-3)  # some clip is left
        if (has_reference := claims.reference != "").any():
            corpus, which = read_references(claims.reference[has_reference])
            targets[has_reference] = self._encoder.embed_corpus(corpus)[which]
        cosines = (clips * unit_length(targets)).sum(axis=1, dtype=float)
        return np.where(known | has_reference, cosines, np.nan)

    def _baseline(self, to_references: bool) -> tuple[Floats, float]:
        """The real clips' similarities, and the threshold, which is NaN if they cannot set one."""
        real, clips = self._real, self._embeddings
        if not to_references:
            claims = Claims(real.speakers, np.full(len(clips), "", object), real.rows)
            own, targets = self._similarity(clips, claims), unit_length(self._sums)
        else:
            targets = clips[np.unique(real.speakers, return_index=True)[1]]
            if real.own_references is not None:
                own = self._similarity(clips, real.own_references)
            else:
                partners = real.partners(np.zeros(len(clips), np.intp))
                own = np.where(partners >= 0, (clips * clips[partners]).sum(axis=1, dtype=float), np.nan)
        if len(targets) < 2 or np.isfinite(own).sum() < LEAST_BASELINE:
            return own, np.nan
        others = (clips @ targets.T)[real.speakers[:, None] != np.arange(len(targets))]
        lowest, middle = np.nanquantile(own, [FALSE_ALARMS, 0.5])
        return own, min(lowest, (middle + np.median(others)) / 2)

    @cached_property
    def _embeddings(self) -> EmbeddingMatrix:
        return self._encoder.embed_corpus(self._real.corpus)

    @cached_property
    def _sums(self) -> EmbeddingMatrix:
        return sum_by(self._real.speakers, self._embeddings).astype(np.float32)
