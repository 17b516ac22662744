"""Greedy transcription with Whisper, on windows that are not padded to 30 s, unless the model needs that.

A known text serves as a draft: the decoder reads several of its tokens in one pass, and keeps those that it
would have chosen itself. So the draft changes the speed, and never the transcript (speculative decoding).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from protovox.audio.clip import RATE, Waveform
from protovox.encoders.hardware import ranking_dtype
from protovox.encoders.pretrained.whisper import FRAME, WhisperEncoder
from protovox.encoders.pretrained.whisper_decoder import Context, WhisperDecoder
from protovox.encoders.pretrained.whisper_vocabulary import Vocabulary

LONGEST_WINDOW = 28 * RATE  # leaves room for the silence that tells the decoder where to stop

_DEEPEST_UNPADDED = 12  # encoder layers, as in whisper-small; large-v3-turbo stops early without padding
_LOOKAHEAD = 6  # tokens of the draft in one pass; more are mostly wasted on the next difference
_SPARE_TOKENS = 16  # that even the shortest window may hold
_TOKENS_A_SECOND = {True: 10, False: 40}  # more than anybody says: in English, and in scripts spelt in bytes
# Whisper's own rule for silence: the probability of no speech, and the transcript's mean log-probability.
_NO_SPEECH, _UNSURE = 0.6, -1.0
_LOOP_TURNS = 3  # at least, in a loop


@dataclass
class Transcript:
    """What was recognised in one window."""

    context: Context  # has read the prompt, and all tokens but perhaps the last
    frames: Tensor  # (frames, width): a middle layer of the encoder, without the added silence
    tokens: list[int] = field(default_factory=list)  # of text
    log_probabilities: list[float] = field(default_factory=list)  # of each token, and of the end
    attention: list[Tensor] = field(default_factory=list)  # likewise; each (alignment heads, frames)
    no_speech: float = 0.0  # probability
    ended: bool = False

    def starts(self) -> NDArray[np.int64]:
        """Find the frame at which each token starts, by dynamic time warping of the decoder's attention."""
        count = len(self.frames)
        if not self.tokens or len(self.tokens) > count:
            return np.linspace(0, count - 1, len(self.tokens)).astype(np.int64)
        looks = torch.stack(self.attention)[:, :, :count]
        looks = looks / looks.sum(2, keepdim=True).clamp(min=1e-9)
        looks = ((looks - looks.mean(0)) / (looks.std(0) + 1e-9)).mean(1)[: len(self.tokens)]
        gains = np.pad(looks.cpu().double().numpy().cumsum(1), ((0, 0), (1, 0)))
        best, entries = np.zeros(count + 1), []
        for gain in gains:  # best[t] is the most that the tokens so far can gain in the first t frames
            entries.append((best - gain)[:-1])
            best = np.concatenate([[-np.inf], np.maximum.accumulate(entries[-1]) + gain[1:]])
        starts = [count]
        for entry in reversed(entries):
            starts.append(int(entry[: starts[-1]].argmax()))
        return np.array(starts[:0:-1])


class Transcriber:
    """A Whisper checkpoint's decoder and vocabulary, on top of its whole encoder."""

    def __init__(self, encoder: WhisperEncoder, vocabulary: Vocabulary) -> None:
        self.encoder, self.vocabulary = encoder, vocabulary
        self.decoder = WhisperDecoder(
            vocabulary.model,
            encoder.device,
            self.vocabulary.config.get("alignment_heads"),
            ranking_dtype(encoder.device, encoder.dtype),
        )
        self.always_pads = len(encoder.blocks) > _DEEPEST_UNPADDED
        end = self.vocabulary.end
        self._banned = torch.zeros(2, end + 1, device=encoder.device)  # at the first token, and at later ones
        self._banned[:, [token for token in self.vocabulary.never if token <= end]] = -torch.inf
        self._banned[0, [token for token in self.vocabulary.never_first if token <= end]] = -torch.inf

    @torch.inference_mode()
    def language_probabilities(self, windows: Sequence[Waveform]) -> NDArray[np.float32]:
        """Detect each window's language. Shape: (windows, languages of the vocabulary)."""
        contexts = [each.context for each in self._encode(windows)]
        steps = self.decoder.advance(contexts, [[self.vocabulary.start]] * len(contexts))
        logits = torch.cat([step.logits for step in steps])
        return logits[:, list(self.vocabulary.languages.values())].softmax(1).cpu().numpy()

    @torch.inference_mode()
    def transcribe(
        self, windows: Sequence[Waveform], language: str, drafts: Sequence[list[int]]
    ) -> list[Transcript]:
        """Transcribe windows of at most 28 s, each with the tokens that it is expected to hold.

        A window on which the decoder never stops is tried again with all the padding that Whisper was trained
        on. If it loops then too, one turn of the loop is kept. A window without speech gets no tokens.
        """
        transcripts = self._decode(self._encode(windows), language, drafts)
        for n, window in enumerate(windows):
            if not transcripts[n].ended and not self.always_pads:
                padded = self._encode([window], in_full=True)
                transcripts[n] = self._decode(padded, language, [drafts[n]])[0]
            found = transcripts[n]
            if found.no_speech > _NO_SPEECH and np.mean(found.log_probabilities) < _UNSURE:
                found.tokens = []
            elif not found.ended:
                found.tokens = without_loop(found.tokens)
        return transcripts

    @torch.inference_mode()
    def log_ratios(
        self, language: str, rivals: Sequence[tuple[Transcript, list[int], list[int]]]
    ) -> list[float]:
        """Compare pairs of wordings of a window: the log-likelihood of the first less that of the second.

        Each wording starts where the transcript does. What it shares with the transcript is not read again.
        """
        prompt, end = self.vocabulary.prompt(language), self.vocabulary.end
        scores: list[list[float]] = []  # of each token of each wording
        contexts, additions, pending = [], [], []
        for found, *wordings in rivals:
            said = [*found.tokens, end] if found.ended else found.tokens[:-1]
            for wording in wordings:
                wording = wording[: len(self.decoder.positions) - len(prompt)]
                shared = _common_start(wording, said[: len(found.log_probabilities)])
                scores.append(found.log_probabilities[:shared])
                if shared < len(wording):
                    contexts.append(found.context.until(len(prompt) + shared - 1))
                    additions.append([*prompt, *wording][len(prompt) + shared - 1 : -1])
                    pending.append((scores[-1], wording[shared:]))
        steps = self.decoder.advance(contexts, additions) if contexts else []
        for (known, tokens), step in zip(pending, steps, strict=True):
            known += step.logits[:, : end + 1].log_softmax(1)[range(len(tokens)), tokens].tolist()
        return [sum(first) - sum(second) for first, second in zip(scores[::2], scores[1::2], strict=True)]

    def _encode(self, windows: Sequence[Waveform], in_full: bool = False) -> list[Transcript]:
        if in_full or self.always_pads:
            frames = self.encoder.frames(
                [np.pad(x, (0, self.encoder.window_samples - len(x))) for x in windows]
            )
            weights = [frames.layers[0].new_zeros(length) for length in frames.lengths]
        else:
            frames, weights = self.encoder.padded_frames(windows)
        middle, last = (frames.layers[n].split(frames.lengths) for n in (0, -1))
        return [
            Transcript(self.decoder.start(upper, log_weights), lower[: -(-len(window) // FRAME)])
            for window, lower, upper, log_weights in zip(windows, middle, last, weights, strict=True)
        ]

    def _decode(
        self, transcripts: list[Transcript], language: str, drafts: Sequence[list[int]]
    ) -> list[Transcript]:
        prompt, end = self.vocabulary.prompt(language), self.vocabulary.end
        rate = _TOKENS_A_SECOND[language == "en"] * FRAME / RATE
        room = len(self.decoder.positions) - len(prompt)
        limits = [min(room, _SPARE_TOKENS + int(rate * len(each.frames))) for each in transcripts]
        running = list(zip(transcripts, drafts, limits, strict=True))
        while running:
            guesses = [
                continuation(each.tokens, draft)[: limit - len(each.tokens) - 1]
                for each, draft, limit in running
            ]
            additions = [
                (each.tokens[-1:] or prompt) + guess
                for (each, *_), guess in zip(running, guesses, strict=True)
            ]
            steps = self.decoder.advance([each.context for each, *_ in running], additions)
            for (each, *_), guess, step in zip(running, guesses, steps, strict=True):
                if not each.tokens:
                    each.no_speech = step.logits[0].softmax(0)[self.vocabulary.no_speech].item()
                first = len(step.logits) - len(guess) - 1
                for row, guessed in enumerate([*guess, None], start=first):
                    logits = step.logits[row, : end + 1]
                    token = int((logits + self._banned[min(1, len(each.tokens))]).argmax())
                    each.log_probabilities.append((logits[token] - logits.logsumexp(0)).item())
                    each.attention.append(step.attention[row])
                    each.context = step.context.until(len(prompt) + len(each.tokens))
                    each.ended = token == end
                    if not each.ended:
                        each.tokens.append(token)
                    if token != guessed:
                        break
            running = [job for job in running if not job[0].ended and len(job[0].tokens) < job[2]]
        return transcripts


def continuation(tokens: list[int], draft: list[int]) -> list[int]:
    """Guess the next tokens: those that follow in the draft where it best matches the latest ones."""
    if not tokens:
        return draft[:_LOOKAHEAD]
    places = [n + 1 for n, token in enumerate(draft) if token == tokens[-1]]
    if not places:
        return []
    latest = tokens[:-4:-1]
    place = max(places, key=lambda n: (_common_start(draft[n - 1 :: -1], latest), -abs(n - len(tokens))))
    return draft[place : place + _LOOKAHEAD]


def without_loop(tokens: list[int]) -> list[int]:
    """Cut a sequence that ends in a loop back to the loop's first turn."""
    backwards = tokens[::-1]
    periods = range(1, len(tokens) // _LOOP_TURNS + 1)
    runs = [(_common_start(backwards, backwards[period:]), period) for period in periods]
    extra = max((run for run, period in runs if run >= (_LOOP_TURNS - 1) * period), default=0)
    return tokens[: len(tokens) - extra]


def _common_start(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
