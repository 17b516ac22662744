"""Score voices without a trained speaker model, in a `VoiceSpace` fitted on the real corpus."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from protovox.audio.clip import Waveform
from protovox.audio.measures import bandwidth_and_snr
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import EmbeddingMatrix, Embeddings, Rows
from protovox.evaluation.voices.rule import Flags, Trials, VoiceRule
from protovox.evaluation.voices.sample import (
    TOO_FEW,
    Claims,
    RealSample,
    VoiceScores,
    random_ranks,
    read_references,
)
from protovox.evaluation.voices.space import (
    FOLDS,
    VARIED_CLIPS,
    VoiceFeatures,
    VoiceSpace,
    channel_variants,
    occupied_bins,
    voice_spectrum,
)
from protovox.stats.scores import Codes, Floats, encode

EmbedAudio = Callable[[Iterable[tuple[int, Waveform]], int, str], Embeddings]  # as `Embedder.of_audio`

_STRANGERS = (
    "Most references are not voices of the real corpus, and such voices look more alike than they are. Add "
    "real clips of those speakers, or give a trained model as --speaker-encoder."
)
_IN_DOUBT = (
    "The clips are further from their speakers than real clips are, by an amount that a similar voice and a "
    "different recording quality would both cause. Listen to some, add real clips of other speakers, or give "
    "a trained model as --speaker-encoder."
)
_NO_ENCODER = "The references cannot be embedded as the corpora were. Name the encoder with --encoder."
_NARROWER = 0.8  # of the real clips' bandwidth, below which a clip counts as degraded


class BuiltinScorer:
    """The real speakers, known by their embeddings and, `with_audio`, by their long-term spectra too.

    The similarity that is reported includes the recording conditions. Wrong voices are decided in a second
    space that disregards noise, bandwidth and rooms as far as it can.
    """

    def __init__(
        self, real: RealSample, embeddings: Embeddings, embed: EmbedAudio | None, with_audio: bool
    ) -> None:
        self._real, self._embed, self._with_audio = real, embed, with_audio
        self._embeddings = embeddings.take(real.rows).loaded()
        self._bins: int | None = None  # of the spectrum, which are set by the first clips described
        self._features = self._describe(real.corpus.waveforms(), self._embeddings)
        changes = self._channel_changes()
        self._space = self._plain_space if changes is None else self._fit_space(1, changes)
        self._baseline = self._held_out(self._space)
        self.rule = VoiceRule.fit(self._baseline, np.bincount(real.speakers))

    def score(self, corpus: Corpus, embeddings: Embeddings, claims: Claims) -> VoiceScores:
        """Score clips that each name a speaker or a reference.

        Whether the voice is wrong is decided against the speaker's mean if the reference is of a real
        speaker, because many clips define a voice far better than one.
        """
        lacks_encoder = self._embed is None and claims.to_references
        if self._embed is None:
            claims = replace(claims, reference=np.full(len(corpus), "", object))
        similarity, by_speaker, by_pair, is_stranger = self._trials(corpus, embeddings, claims)
        paired = (claims.reference != "") & (by_speaker.voice < 0)
        wrong, in_doubt = _judge(self.rule, by_speaker)
        if paired.any():
            alone = replace(by_pair, similarity=np.where(paired, by_pair.similarity, np.nan))
            wrong |= _judge(self._pair_rule, alone)[0]

        rule, decided = (self._pair_rule, self._pairs) if paired.mean() > 0.5 else (self.rule, self._baseline)
        reasons = {
            _NO_ENCODER: lacks_encoder and np.isnan(similarity).mean() > 0.5,
            TOO_FEW: rule is None,
            _STRANGERS: (paired & is_stranger).mean() > 0.5,
            _IN_DOUBT: in_doubt,
        }
        undecided = next((reason for reason, holds in reasons.items() if holds), "")
        baseline = self._pairs if claims.to_references else self._held_out(self._plain_space)
        scores = self._real.scores(
            similarity, wrong, baseline.similarity, _judge(rule, decided)[0], undecided
        )
        return replace(scores, to_references=claims.to_references)

    def _trials(
        self, corpus: Corpus, embeddings: Embeddings, claims: Claims
    ) -> tuple[Floats, Trials, Trials, Flags]:
        """The similarities, the trials against speakers and references, and which of those are strangers."""

        def measure(rows: slice, block: Embeddings) -> tuple[np.ndarray, ...]:
            own = claims.take(rows)
            clips = self._describe(corpus.take(np.arange(rows.start, rows.stop)).waveforms(), block)
            voice, is_stranger = own.voice.copy(), np.zeros(len(clips), bool)
            similarity, seconds = np.full((2, len(clips)), np.nan)
            if len(some := np.flatnonzero(own.reference != "")):
                found = self._to_references(clips.take(some), own.take(some))
                similarity[some], seconds[some], voice[some], is_stranger[some] = found
            cosines = plain = self._to_speakers(self._space, clips, own.made_from)
            if (rest := (own.reference == "") & (own.voice >= 0)).any():
                if self._plain_space is not self._space:
                    plain = self._to_speakers(self._plain_space, clips, own.made_from)
                similarity[rest] = plain[rest, own.voice[rest]]
            cosines = cosines.astype(np.float16)  # they are kept for all the clips
            return similarity, cosines, voice, np.stack([clips.seconds, seconds], axis=1), is_stranger

        similarity, cosines, voice, seconds, is_stranger = embeddings.each(measure)
        by_speaker = Trials.of_speakers(cosines, voice, seconds[:, 0])
        by_pair = Trials.of_pairs(np.where(claims.reference != "", similarity, np.nan), seconds)
        unfamiliar = self._are_degraded(corpus) | self._have_new_class(corpus, voice)
        return (
            similarity,
            replace(by_speaker, unfamiliar=unfamiliar),
            replace(by_pair, unfamiliar=unfamiliar),
            is_stranger,
        )

    def _to_speakers(self, space: VoiceSpace, clips: VoiceFeatures, made_from: Codes) -> Floats:
        return space.to_speakers(clips, self._folds(space, made_from))

    def _held_out(self, space: VoiceSpace) -> Trials:
        cosines = space.to_speakers(self._features, space.folds)
        return Trials.of_speakers(cosines, self._real.speakers, self._features.seconds)

    def _to_references(self, clips: VoiceFeatures, claims: Claims) -> tuple[Floats, Floats, Codes, Flags]:
        """The similarities, and each reference's length, real speaker and whether it is unlike them all."""
        assert self._embed is not None
        corpus, which = read_references(claims.reference)
        embeddings = self._embed(corpus.waveforms(), len(corpus), corpus.name)
        references = self._describe(corpus.waveforms(), embeddings).take(which)
        rows = self._real.rows_at(claims.reference)
        folds = self._folds(self._pair_space, np.where(rows >= 0, rows, claims.made_from))
        similarity = self._pair_space.to_clips(clips, references, folds)

        voice, is_stranger = self._real.speakers_of(rows), rows < 0
        if self.rule is not None:
            cosines = self._to_speakers(self._space, references, rows)
            named, nearest = (
                self.rule.accepts(Trials.of_speakers(cosines, each, references.seconds))
                for each in (claims.voice, np.nan_to_num(cosines, nan=-1).argmax(axis=1))
            )
            voice = np.where((voice < 0) & named, claims.voice, voice)
            is_stranger &= ~nearest
        return similarity, references.seconds, voice, is_stranger

    @cached_property
    def _plain_space(self) -> VoiceSpace:
        return self._fit_space(1)

    @cached_property
    def _pair_space(self) -> VoiceSpace:
        """Its folds hold pairs of a speaker's clips, so that both clips of a trial are held out."""
        return self._fit_space(2)

    @cached_property
    def _pairs(self) -> Trials:
        """Each real clip against its own reference, or else another clip of its speaker and fold."""
        real, clips, space = self._real, self._features, self._pair_space
        if real.own_references is not None:
            return self._trials(real.corpus, self._embeddings, real.own_references)[2]
        partners = real.partners(space.folds)
        others = clips.take(partners)
        similarity = np.where(partners >= 0, space.to_clips(clips, others, space.folds), np.nan)
        return Trials.of_pairs(similarity, np.stack([clips.seconds, others.seconds], axis=1))

    @cached_property
    def _pair_rule(self) -> VoiceRule | None:
        return VoiceRule.fit(self._pairs, None)

    def _fit_space(self, together: int, changes: list[EmbeddingMatrix] | None = None) -> VoiceSpace:
        """Deal each speaker's groups of related clips to the folds, `together` of them at a time."""
        groups = encode(self._real.groups)
        owners = self._real.speakers[np.unique(groups, return_index=True)[1]]
        folds = (random_ranks(owners) // together + owners) % FOLDS
        changes = changes or [view[:0] for view in self._features.views]
        return VoiceSpace(self._features, self._real.speakers, folds[groups], changes)

    def _folds(self, space: VoiceSpace, rows: Rows) -> Codes:
        """The fold that holds each real row's group, or -1."""
        related = self._real.related(rows)
        return np.where(related >= 0, space.folds[related], -1)

    def _describe(self, audio: Iterable[tuple[int, Waveform]], embeddings: Embeddings) -> VoiceFeatures:
        if not self._with_audio:
            return VoiceFeatures([embeddings.voice], np.full(len(embeddings), np.nan))
        found = {row: voice_spectrum(samples) for row, samples in audio}
        spectra, seconds = zip(*(found[row] for row in range(len(found))), strict=True)
        self._bins = self._bins or occupied_bins(np.stack(spectra))
        return VoiceFeatures([embeddings.voice, np.stack(spectra)[:, : self._bins]], np.array(seconds))

    def _channel_changes(self) -> list[EmbeddingMatrix] | None:
        """How cutting a few real clips short, and then degrading the excerpts, changes each view."""
        if self._embed is None or not self._with_audio:
            return None
        rows = np.resize(np.random.default_rng(0).permutation(len(self._features)), VARIED_CLIPS)
        clips = dict(self._real.corpus.take(rows).waveforms())
        audio = [each for number in sorted(clips) for each in channel_variants(clips[number], number)]
        variants = self._describe(enumerate(audio), self._embed(enumerate(audio), len(audio), "variants"))
        changes = []
        for whole, view in zip(self._features.take(rows).views, variants.views, strict=True):
            excerpts, *degraded = view.reshape(len(rows), -1, view.shape[1]).swapaxes(0, 1)
            changes.append(np.vstack([excerpts - whole, *(each - excerpts for each in degraded)]))
        return changes

    def _are_degraded(self, corpus: Corpus) -> Flags:
        """Which clips are noisier, or have less bandwidth, than nearly all the real ones."""
        if not self._with_audio:
            return np.zeros(len(corpus), bool)
        (bandwidth, snr), (least_bandwidth, least_snr) = _bandwidth_and_snr(corpus), self._least_quality
        return (snr < least_snr) | (bandwidth < _NARROWER * least_bandwidth)

    @cached_property
    def _least_quality(self) -> tuple[float, float]:
        bandwidth, snr = _bandwidth_and_snr(self._real.corpus)
        return float(np.quantile(bandwidth, 0.1)), float(np.quantile(snr, 0.02))

    def _have_new_class(self, corpus: Corpus, voice: Codes) -> Flags:
        """Which clips have a label, such as an emotion or a word, that no real clip of their speaker has."""
        real = self._real
        if not real.corpus.classes:
            return np.zeros(len(corpus), bool)
        known = pd.MultiIndex.from_arrays([real.speakers, real.corpus.labels])
        return (
            (voice >= 0)
            & (corpus.labels != "")
            & ~pd.MultiIndex.from_arrays([voice, corpus.labels]).isin(known)
        )


def _bandwidth_and_snr(corpus: Corpus) -> Floats:
    return np.array([found for _, found in sorted(corpus.map_audio(bandwidth_and_snr))]).T


def _judge(rule: VoiceRule | None, trials: Trials) -> tuple[Flags, bool]:
    return (np.zeros(len(trials.voice), bool), False) if rule is None else rule.judge(trials)
