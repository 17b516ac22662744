"""The review of each clip: its words, its voice and its faults, beside those of held-out real clips."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from protovox.corpus.corpus import Corpus, Texts
from protovox.encoders.embedder import Embedder
from protovox.encoders.hardware import Device
from protovox.encoders.pretrained.checkpoint import read_config
from protovox.errors import InputError
from protovox.evaluation.clips.faults import Fault, find_faults, fit_limits, held_out_faults
from protovox.evaluation.clips.recogniser import SpeechRecogniser
from protovox.evaluation.clips.words import (
    FAILING_CER,
    ClipWords,
    detect_language,
    error_rates,
    measure_words,
    recogniser_failure,
)
from protovox.evaluation.clipset import ClipSet, RealSet
from protovox.evaluation.provenance import Provenance
from protovox.evaluation.voices.real_voices import RealVoices, VoiceScores
from protovox.text import listed, printable, quoted

SKIPPABLE = ("words", "voices", "realism", "prosody")
WRONG_VOICE = "wrong_voice"
NO_SPEECH = ("silent", "not_speech")  # the faults of a clip that has no voice to judge
NEEDS_AUDIO = "It needs audio, not embeddings."
SKIPPED = "It was left out with --skip."

_MOST_REAL_TRANSCRIPTS = 200
_LANGUAGE_CLIPS = 8  # that are transcribed twice where a set and the real corpus seem to differ in language


@dataclass(frozen=True)
class SpeechOptions:
    """How the words and voices are measured, and what is left out."""

    language: str | None = None
    recogniser: str | None = None
    speaker_encoder: str | None = None
    skip: frozenset[str] = frozenset()
    device: Device = "auto"

    @classmethod
    def of(
        cls,
        language: str | None,
        recogniser: str | None,
        speaker_encoder: str | None,
        skip: str | Sequence[str],
        device: Device,
    ) -> "SpeechOptions":
        """Read the options as a user gives them, and refuse a wrong one before any long work."""
        parts = skip.split(",") if isinstance(skip, str) else skip
        names = frozenset(part.strip().lower() for part in parts) - {""}
        if unknown := sorted(names.difference(SKIPPABLE)):
            raise InputError(f"--skip takes any of {listed(SKIPPABLE)}, not {quoted(unknown[0])}.")
        if "words" not in names and (language or recogniser):
            whisper = SpeechRecogniser(recogniser, device)
            _ = whisper.vocabulary  # which refuses a model that is not Whisper
            language = language and whisper.language_code(language)
        return cls(language, recogniser, None if "voices" in names else speaker_encoder, names, device)


@dataclass(frozen=True)
class Transcripts:
    """A set's words, and those of the real clips. An entry is None for a clip that was not transcribed."""

    own: list[ClipWords | None]
    real: list[ClipWords | None]
    language: str
    recogniser: str
    failure: str  # why the recogniser cannot be trusted on this speech, or ""


@dataclass(frozen=True)
class Review:
    """What is known about each clip of a set. `not_measured` says why a part is None."""

    words: Transcripts | None
    voice: VoiceScores | None
    faults: list[list[Fault]] | None
    real_faults: list[list[Fault]]  # while held out; a wrong voice is in `voice.real_wrong` instead
    not_measured: dict[str, str] = field(default_factory=dict)


class Reviewer:
    """Reviews candidate sets. It transcribes and fits the real corpus when a set first needs that."""

    def __init__(self, real: RealSet, options: SpeechOptions, embedder: Embedder | None) -> None:
        self._real, self._options = real, options
        self._recogniser = SpeechRecogniser(options.recogniser or _whisper_in_use(real), options.device)
        self._real_words: tuple[str, list[ClipWords | None]] | None = None
        # Groups of like voices are no speakers that a clip could name, unless there is only one.
        self._speakers = real.speakers if real.voice_count == 1 else real.corpus.column("speaker")
        embed = embedder.of_audio if embedder else None
        self.voices = RealVoices(
            real.corpus,
            real.embeddings,
            self._speakers,
            real.related,
            options.speaker_encoder,
            options.device,
            embed,
        )

    def review(self, clips: ClipSet, provenance: Provenance, fixed_length: bool) -> Review:
        """Review each clip. A generator of `fixed_length` stops wherever it is, which is then no fault."""
        words, voice = self._transcribe(clips), self._compare_voices(clips, provenance)
        not_measured = {
            name: part for name, part in (("words", words), ("voice", voice)) if isinstance(part, str)
        }
        transcripts, scores = (
            None if isinstance(words, str) else words,
            None if isinstance(voice, str) else voice,
        )
        faults, real_faults = self._find_faults(clips, transcripts)
        if faults is None:
            not_measured["faults"] = NEEDS_AUDIO
        elif fixed_length:
            faults = [[fault for fault in found if fault.code != "cut_off"] for found in faults]
        for row in np.flatnonzero(scores.wrong).tolist() if scores and faults else ():
            if faults and not any(fault.code in NO_SPEECH for fault in faults[row]):
                faults[row] = [
                    *faults[row],
                    Fault(WRONG_VOICE, "The voice is not the one that it should be."),
                ]
        return Review(transcripts, scores, faults, real_faults, not_measured)

    def _find_faults(
        self, clips: ClipSet, words: Transcripts | None
    ) -> tuple[list[list[Fault]] | None, list[list[Fault]]]:
        real = self._real
        own, theirs = (words.own, words.real) if words and not words.failure else (None, None)
        if clips.signals is None:
            return None, []
        if real.signals is None:
            return find_faults(clips.signals, own, fit_limits([])), []
        faults = find_faults(clips.signals, own, fit_limits(real.signals, theirs))
        return faults, held_out_faults(real.signals, theirs, real.speakers)

    def _compare_voices(self, clips: ClipSet, provenance: Provenance) -> VoiceScores | str:
        """Return the scores, or the reason why there are none."""
        if "voices" in self._options.skip:
            return SKIPPED
        names = np.unique(self._real.speakers)
        intended: Texts = np.append(names, "")[provenance.intended]
        is_other = (clips.corpus.column("speaker") != "") & (intended == "") & bool(self._real.named_speakers)
        if self._real.voice_count == 1:
            intended = np.full(len(clips), names[0], dtype=object)
        made_from = provenance.made_from.max(axis=0)
        scores = self.voices.score(clips.corpus, clips.embeddings, intended, made_from)
        if not np.isfinite(scores.similarity).any():
            return "Add a reference column, or a speaker column that names real speakers."
        # A clip that names a voice of its own is compared with the one real voice, but need not have it.
        scores.wrong[is_other & (clips.corpus.column("reference") == "")] = False
        copied_from = np.append(self._real.speakers, "-")[provenance.matches.originals]
        scores.wrong[copied_from == intended] = False  # however much the copy was degraded
        return scores

    def _transcribe(self, clips: ClipSet) -> Transcripts | str:
        """Return the transcripts, or the reason why there are none."""
        if "words" in self._options.skip:
            return SKIPPED
        if not any(clips.corpus.column("text")):
            return "Add a text column."
        if clips.corpus.clips is None:
            return NEEDS_AUDIO
        real_language, real = self._transcribe_real()
        language = self._options.language or self._choose_language(clips, real_language)
        own, model = measure_words(clips.corpus, self._recogniser, language), self._recogniser.model
        real = real if language == real_language else [None] * len(real)
        failure = recogniser_failure(real, model, language) or ""
        if not any(real) and language != "en" and error_rates(own)[1] > FAILING_CER:
            failure = (
                f"{printable(model)} recognises little of the set, but no real clip with text shows how "
                f'well it knows the language "{language}". Add a text column to the real corpus, or try a '
                "larger --recogniser, such as openai/whisper-large-v3-turbo."
            )
        return Transcripts(own, real, language, model, failure)

    def _transcribe_real(self) -> tuple[str, list[ClipWords | None]]:
        """Return the real corpus's language, and the words of a seeded sample of its clips with text."""
        if self._real_words is None:
            real, language = self._real, ""
            words: list[ClipWords | None] = [None] * len(real)
            rows = _with_text(real, _MOST_REAL_TRANSCRIPTS)
            if len(rows) and (sample := real.corpus.take(rows)).clips is not None:
                language = self._options.language or detect_language(sample, self._recogniser)
                for row, found in zip(rows, measure_words(sample, self._recogniser, language), strict=True):
                    words[row] = found
            self._real_words = language, words
        return self._real_words

    def _choose_language(self, clips: ClipSet, real_language: str) -> str:
        """Detect the set's language. An accent can mislead that, so the texts settle any disagreement."""
        languages = [
            *dict.fromkeys(filter(None, [real_language, detect_language(clips.corpus, self._recogniser)]))
        ]
        if len(languages) == 1:
            return languages[0]
        sample: Corpus = clips.corpus.take(_with_text(clips, _LANGUAGE_CLIPS))
        return min(languages, key=lambda each: error_rates(measure_words(sample, self._recogniser, each))[1])


def _with_text(clips: ClipSet, most: int) -> np.ndarray:
    return np.sort(clips.rng().permutation(np.flatnonzero(clips.corpus.column("text") != ""))[:most])


def _whisper_in_use(real: RealSet) -> str | None:
    """Return the encoder of the embeddings if it is a Whisper checkpoint, and so can transcribe too."""
    model = real.embeddings.settings.get("encoder")
    is_pretrained = "precision" in real.embeddings.settings and real.corpus.embedding is None
    return model if model and is_pretrained and read_config(model).get("model_type") == "whisper" else None
