"""The places where a clip may depart from its text, each with the evidence for it.

Most transcription errors are the recogniser's own, so a difference is only a suspect. It is measured in two
ways: by its sounds, and by how much likelier the audio makes the heard words than the asked ones. The
decoder smooths repeats and babble away, so those are sought in the encoder's frames and the words' durations.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from protovox.audio.clip import RATE, Waveform
from protovox.audio.signal import STEP_S, sounding
from protovox.encoders.pretrained.transcription import Transcriber, Transcript
from protovox.encoders.pretrained.whisper import FRAME
from protovox.evaluation.clips.alignment import (
    Stretch,
    align,
    cer_leads,
    normalise,
    sound_distance,
    written_words,
)

FRAME_S = FRAME / RATE

_SOUND_WEIGHT = 2.0
_LEAST_SOUNDS = 2  # a smaller difference is a matter of spelling or of accent
_CONTEXT_WORDS = 2  # after a difference, which are scored with it
_MOST_SCORED = 6  # differences a window, the largest first; the others are scored by their sounds alone
_PERIODS = range(10, 200)  # in frames, of a repeat: 0.2 to 4 s
_LEAST_REPEATED = 10  # frames of sound
_STEADY_FRAMES, _STEADY_COSINE = 8, 0.5  # a frame this like one so much earlier is a hum or a hiss
# Digits, a character of an Asian script, a one-letter word or any longer stretch, followed by itself.
_WRITTEN_REPEAT = re.compile(r"(\d+|[^\W\0-\u0dff]|\b\w\b|\w\w[\w' ]{0,40}?)(?:\W*\1)+", re.IGNORECASE)
_LETTERS_A_DIGIT, _LETTERS_A_CAPITAL = 5, 3  # what they take to say, in a number and in an abbreviation


class Span(NamedTuple):
    """A stretch of a clip, and how suspicious it is."""

    score: float = 0.0
    start_s: float = 0.0
    end_s: float = 0.0


class Reading:
    """A clip's windows as one transcript, with a time for each of its characters."""

    def __init__(
        self, transcriber: Transcriber, windows: Sequence[Waveform], transcripts: Sequence[Transcript]
    ) -> None:
        self.transcriber, self.transcripts = transcriber, transcripts
        self.sound = sounding(np.concatenate(windows))
        self.text, self.offsets = "", []  # where each window starts in the text
        decode, times, origin = transcriber.vocabulary.decode, [], 0.0
        for window, found in zip(windows, transcripts, strict=True):
            text = decode(found.tokens)
            ends = [len(decode(found.tokens[: n + 1]).rstrip("\ufffd")) for n in range(len(found.tokens) - 1)]
            times.append(
                origin + FRAME_S * found.starts()[np.searchsorted(ends, np.arange(len(text)), "right")]
            )
            self.offsets.append(len(self.text))
            self.text, origin = self.text + text, origin + len(window) / RATE
        self.times = np.append(np.concatenate(times), origin)

    def rivals(
        self, text: str, stretch: Stretch, language: str
    ) -> tuple[Transcript, list[int], list[int]] | None:
        """Word a window as it was heard, and with one difference undone. None if that spans two windows."""
        n = int(np.searchsorted(self.offsets, stretch.heard.start - (not stretch.piece.heard), "right")) - 1
        first, last = [*self.offsets, len(self.text)][max(0, n) :][:2]
        if stretch.heard.stop > last:
            return None
        before, after = self.text[first : stretch.heard.start], self.text[stretch.heard.stop : last]
        following = written_words(after, language)
        ends = len(following) <= _CONTEXT_WORDS
        after = after if ends else after[: following[_CONTEXT_WORDS - 1].end()]
        heard, asked = self.text[stretch.heard], text[stretch.asked]
        if not heard and not cer_leads(language):
            asked = " " + asked
        if not asked:
            undone = before.rstrip() + (after if before.strip() else after[:2].upper() + after[2:])
        else:  # the capital of a sentence stays with its first word
            undone = before + asked + (after if before or heard else after[:2].lower() + after[2:])
        encode, end = self.transcriber.vocabulary.encode, [self.transcriber.vocabulary.end] * ends
        return self.transcripts[max(0, n)], encode(before + heard + after) + end, encode(undone) + end

    def seconds_of_sound(self, times: NDArray[np.floating]) -> NDArray[np.floating]:
        """Return how much sound there is between each time and the next."""
        totals = np.append(0, self.sound.cumsum()) * STEP_S
        return np.diff(totals[np.minimum((times / STEP_S).round().astype(int), len(self.sound))])


def weigh_edits(readings: Sequence[Reading], texts: Sequence[str], language: str) -> list[list[Span]]:
    """Score every difference of several clips, in one more pass of the decoder.

    The score is `2 d + log p(heard) - log p(asked)`, where d is the distance in sounds, or 0 if d is below 2.
    """
    edits: list[list[Span]] = []
    rivals, places = [], []
    for reading, text in zip(readings, texts, strict=True):
        stretches = [each for each in align(text, reading.text, language) if each.piece.kind != "same"]
        sounds = [sound_distance(each.piece.asked, each.piece.heard) for each in stretches]
        scores = [_SOUND_WEIGHT * count * (count >= _LEAST_SOUNDS) for count in sounds]
        times = [reading.times[[each.heard.start, each.heard.stop]] for each in stretches]
        edits.append([Span(score, *span) for score, span in zip(scores, times, strict=True)])
        for n in np.argsort(scores)[::-1][: _MOST_SCORED * len(reading.transcripts)]:
            if scores[n] and (pair := reading.rivals(as_written(text), stretches[n], language)):
                rivals.append(pair)
                places.append((edits[-1], n))
    for (found, n), ratio in zip(places, readings[0].transcriber.log_ratios(language, rivals), strict=True):
        found[n] = found[n]._replace(score=found[n].score + ratio)
    return edits


def as_written(text: str) -> str:
    """Put a text that is all in capitals into the case in which Whisper writes. Its length stays the same."""
    usual = text.capitalize()
    return usual if text.isupper() and len(usual) == len(text) else text


def find_surplus(reading: Reading, language: str) -> tuple[Span, Span]:
    """Find the word that lasts longest beyond what its letters need at the clip's own pace.

    Returns the worst of the inner words, and the last word. The score is the surplus of sound in seconds.
    """
    words = written_words(reading.text, language)
    if not words:
        return Span(), Span()
    times = reading.times[[*(word.start() for word in words), -1]]
    times[0] = 0
    spoken, letters = reading.seconds_of_sound(times), np.array([_spoken_letters(word[0]) for word in words])
    needed = letters * np.median(spoken / letters)
    spans = [Span(*each) for each in zip(spoken - needed, times[:-1] + needed, times[1:], strict=True)]
    return max(spans[:-1], default=Span()), spans[-1]


def _spoken_letters(word: str) -> int:
    digits, capitals = sum(map(str.isdigit, word)), len(word) * (word.isupper() and len(word) > 1)
    return 1 + len(word) + (_LETTERS_A_DIGIT - 1) * digits + (_LETTERS_A_CAPITAL - 1) * capitals


def find_repeat(reading: Reading, text: str, language: str) -> Span:
    """Find the stretch that is most like the one just before it. The score is their frames' mean cosine.

    A repeat that the text asks for, as in "please, please", is passed over.
    """
    best, origin, open_to = Span(), 0, reading.sound[:: round(FRAME_S / STEP_S)].copy()
    asked = {match[1] for match in _WRITTEN_REPEAT.finditer(" ".join(normalise(text, language)))}
    for match in _WRITTEN_REPEAT.finditer(reading.text):
        is_number = any(map(str.isdigit, asked | {match[1]}))  # which may be spelt either way
        if is_number or match[1].lower() in asked:
            open_to[slice(*(reading.times[list(match.span())] / FRAME_S).round().astype(int))] = False
    for found in reading.transcripts:
        sound = open_to[origin:][: len(found.frames)]
        sound = np.pad(sound, (0, len(found.frames) - len(sound)))
        if np.count_nonzero(sound) >= 2 * _LEAST_REPEATED:
            score, start, stop = _best_repeat(found.frames.float().cpu(), torch.from_numpy(sound))
            best = max(best, Span(score, (origin + start) * FRAME_S, (origin + stop) * FRAME_S))
        origin += len(found.frames)
    return best


def _best_repeat(frames: Tensor, sound: Tensor) -> tuple[float, int, int]:
    """The score, the start and the end of the second of two like stretches, in frames."""
    frames = functional.layer_norm(frames, frames.shape[1:])
    frames = functional.normalize((frames - frames[sound].mean(0)) / (frames[sound].std(0) + 1e-6))
    frames *= (sound & ((frames * frames.roll(_STEADY_FRAMES, 0)).sum(1) < _STEADY_COSINE))[:, None]
    count, periods = len(frames), torch.tensor(_PERIODS)[:, None]
    near = functional.max_pool1d(frames @ frames.T, 3, 1, 1)  # the tempo of a repeat may differ a little
    rows = torch.arange(count)
    later = (rows + periods).clamp(max=count - 1)
    inside = rows + periods < count
    likeness = functional.pad((near[rows, later] * inside).cumsum(1), (1, 0))
    pairs = functional.pad((sound | sound[later]).cumsum(1), (1, 0))
    total, used = (each.gather(1, later) - each[:, :-1] for each in (likeness, pairs))
    scores = total / used.clamp(min=1) * ((used >= _LEAST_REPEATED) & (rows + 2 * periods <= count + 2))
    period, start = divmod(int(scores.argmax()), count)
    return scores.max().item(), start + _PERIODS[period], min(count, start + 2 * _PERIODS[period])
