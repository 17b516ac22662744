"""Whether each clip says its text: the transcript, its errors, and the evidence on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from protovox.audio.clip import RATE, Waveform
from protovox.audio.endpoints import speech_span
from protovox.corpus.corpus import Corpus
from protovox.encoders.pretrained.transcription import LONGEST_WINDOW, Transcriber, Transcript
from protovox.encoders.pretrained.whisper import FRAME
from protovox.evaluation.clips.alignment import Piece, align, cer_leads, count_errors
from protovox.evaluation.clips.recogniser import Numbers, SpeechRecogniser
from protovox.evaluation.clips.suspects import (
    Reading,
    Span,
    as_written,
    find_repeat,
    find_surplus,
    weigh_edits,
)
from protovox.progress import progress
from protovox.text import printable

RECIPE = "greedy transcript, edits, repeat and surplus, 2"  # in the cache key: change it with the measures
FAILING_CER = (
    0.3  # on real speech, above which transcripts say more about the recogniser than about the clips
)

_SHORTEST_WINDOW = 18 * RATE  # of a long clip, which is split at the quietest place after that
_PAUSE_FRAMES = 15
_WINDOWS_AT_ONCE = 4  # of a long clip
_LANGUAGE_CLIPS, _LANGUAGE_WINDOWS, _LANGUAGE_SAMPLES = 12, 4, 6 * RATE
_LARGER_MODELS = ("openai/whisper-small", "openai/whisper-large-v3-turbo")


@dataclass(frozen=True, slots=True)
class ClipWords:
    """One clip's transcript against its text. The counts are taken after normalisation."""

    transcript: str
    word_errors: int
    words: int
    character_errors: int
    characters: int
    difference: list[Piece]
    edits: list[Span]  # one for each piece of the difference that is not "same"
    repeat: Span  # the stretch that is most like the one before it
    surplus: Span  # the most sound that an inner word does not account for
    tail: Span  # the sound that the last word does not account for


def detect_language(corpus: Corpus, recogniser: SpeechRecogniser) -> str:
    """Detect a corpus's language from 24 s of its speech, drawn evenly from the clips that have text."""
    languages = list(recogniser.vocabulary.languages)
    if not languages:
        return "en"
    rows = _rows_with_text(corpus) or range(len(corpus))
    sample = corpus.take(
        np.array([rows[n] for n in np.unique(np.linspace(0, len(rows) - 1, _LANGUAGE_CLIPS).astype(int))])
    )
    speech = dict(sample.map_audio(lambda samples: samples[speech_span(samples)][:_LANGUAGE_SAMPLES].copy()))
    groups = np.array_split(np.arange(len(speech)), min(len(speech), _LANGUAGE_WINDOWS))
    windows = [
        (n, np.concatenate([speech[row] for row in group])[:_LANGUAGE_SAMPLES], "")
        for n, group in enumerate(groups)
    ]
    shares = np.zeros((len(windows), len(languages)))
    recogniser.run(_languages, f"language, {RECIPE}", windows, shares.__setitem__)
    return languages[int(shares.sum(0).argmax())]


def measure_words(corpus: Corpus, recogniser: SpeechRecogniser, language: str) -> list[ClipWords | None]:
    """Transcribe each clip and compare it with its `text`. A row without text or audio gets None."""
    measured: list[ClipWords | None] = [None] * len(corpus)
    if corpus.clips is None or not (rows := _rows_with_text(corpus)):
        return measured
    language, texts = recogniser.language_code(language), corpus.column("text")
    clips = (
        (rows[n], samples, texts[rows[n]].strip()) for n, samples in corpus.take(np.array(rows)).waveforms()
    )

    def store(row: int, numbers: Numbers) -> None:
        measured[row] = _unpack(numbers, texts[row].strip(), language)
        advance(1)

    with progress(f"Transcribing {corpus.name}", len(rows)) as advance:
        recogniser.run(partial(_measure, language=language), f"{language}, {RECIPE}", clips, store)
    return measured


def error_rates(words: Iterable[ClipWords | None]) -> tuple[float, float]:
    """Return a set's WER and CER: all its errors over all its words or characters, or NaN without any."""
    counts = [
        (each.word_errors, each.character_errors, each.words, each.characters) for each in words if each
    ]
    word_errors, character_errors, total, characters = np.reshape(counts, (-1, 4)).sum(0).tolist()
    return (word_errors / total, character_errors / characters) if total else (np.nan, np.nan)


def recogniser_failure(real: Iterable[ClipWords | None], model: str, language: str) -> str | None:
    """Say why the words cannot be judged, if the recogniser fails on the real clips too."""
    wer, cer = error_rates(real)
    if not min(wer, cer) > FAILING_CER:  # a number is one character, so on digits the CER exceeds the WER
        return None
    larger = _LARGER_MODELS[2 if "large" in model else 1 if "small" in model or "medium" in model else 0 :]
    advice = " or ".join(larger) or "a Whisper model that was fine-tuned on such speech"
    rates = f"CER {cer:.2f}" if cer_leads(language) else f"WER {wer:.2f}, CER {cer:.2f}"
    return (
        f"{printable(model)} does not recognise the real speech either ({rates}), so the words cannot be "
        f'judged. Check that the texts are right and that the language is "{language}", or try {advice}.'
    )


def split_at_pauses(samples: Waveform) -> list[Waveform]:
    """Split a clip into windows that Whisper can take, each time at the quietest 0.3 s within reach."""
    windows = []
    while len(samples) > LONGEST_WINDOW:
        reach = samples[_SHORTEST_WINDOW : min(LONGEST_WINDOW, (len(samples) - 2 * RATE) // FRAME * FRAME)]
        power = np.convolve(reach.reshape(-1, FRAME).var(1), np.ones(_PAUSE_FRAMES), "valid")
        window, samples = np.split(
            samples, [_SHORTEST_WINDOW + (int(power.argmin()) + _PAUSE_FRAMES // 2) * FRAME]
        )
        windows.append(window)
    return [*windows, samples]


def _rows_with_text(corpus: Corpus) -> list[int]:
    return [row for row, text in enumerate(corpus.column("text")) if text.strip()]


def _languages(transcriber: Transcriber, clips: Sequence[Waveform], texts: Sequence[str]) -> list[Numbers]:
    return list(transcriber.language_probabilities(clips))


def _measure(
    transcriber: Transcriber, clips: Sequence[Waveform], texts: Sequence[str], language: str
) -> list[Numbers]:
    """For each clip: the count of its spans, the spans, and the transcript's code points."""
    parts = [split_at_pauses(samples) for samples in clips]
    drafts = [
        transcriber.vocabulary.encode(("" if cer_leads(language) else " ") + as_written(text))
        for text in texts
    ]
    jobs = [(window, draft) for windows, draft in zip(parts, drafts, strict=True) for window in windows]
    found: list[Transcript] = []
    for first in range(0, len(jobs), size := len(clips) + _WINDOWS_AT_ONCE):
        windows, guesses = zip(*jobs[first : first + size], strict=True)
        found += transcriber.transcribe(windows, language, guesses)
    readings = [Reading(transcriber, windows, [found.pop(0) for _ in windows]) for windows in parts]
    packed = []
    for reading, text, edits in zip(readings, texts, weigh_edits(readings, texts, language), strict=True):
        measures = [find_repeat(reading, text, language), *find_surplus(reading, language), *edits]
        packed.append(
            np.concatenate([[len(measures)], *measures, [*map(ord, reading.text)]]).astype(np.float32)
        )
    return packed


def _unpack(numbers: Numbers, text: str, language: str) -> ClipWords:
    first_letter = 1 + int(numbers[0]) * len(Span._fields)
    repeat, surplus, tail, *edits = map(
        Span._make, numbers[1:first_letter].reshape(int(numbers[0]), -1).tolist()
    )
    letters = numbers[first_letter:]
    transcript = "".join(map(chr, letters.astype(int).tolist())).strip()
    return ClipWords(
        transcript,
        *count_errors(text, transcript, language),
        [stretch.piece for stretch in align(text, transcript, language)],
        edits,
        repeat,
        surplus,
        tail,
    )
