"""A transcript against its text: normalisation, error counts and the aligned difference."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein
from whisper_normalizer.basic import BasicTextNormalizer
from whisper_normalizer.english import EnglishTextNormalizer

_WITHOUT_SPACES = ("bo", "ja", "km", "lo", "my", "th", "yue", "zh")
_APOSTROPHES = str.maketrans("’ʼ", "''")  # the normaliser knows only the plain one
_ALIKE = str.maketrans("eiouyhwbdcgqxvzm", "aaaaaaaptkkkkfsn", " ")
# A word ends at a space or a dash, and its last character is no punctuation.
_WRITTEN_WORD = r"[\w£$€](?:[^\s—–-]*[^\s!-$&-/:-@\[-`“”‘’«»…—–])?"
_BRACKETS = str.maketrans("()[]<>", "      ")


class Piece(NamedTuple):
    """A stretch of normalised words that is the "same" in both, or was "skipped", "added" or "replaced"."""

    kind: str
    asked: str
    heard: str


class Stretch(NamedTuple):
    """A piece, with the characters that it covers in the written text and transcript."""

    piece: Piece
    asked: slice
    heard: slice


def cer_leads(language: str) -> bool:
    """Whether the language is written without spaces, so that its CER says more than its WER."""
    return language in _WITHOUT_SPACES


@lru_cache(2**12)
def normalise(text: str, language: str) -> list[str]:
    """Split a text into words after Whisper's standard normalisation (Radford et al. 2022, appendix C).

    As in that paper, each character of a language without spaces counts as a word.
    """
    return _normaliser(language)(text.translate(_APOSTROPHES)).split()


def count_errors(text: str, transcript: str, language: str) -> tuple[int, int, int, int]:
    """Count the word errors, the words, the character errors and the characters, after normalisation."""
    asked, heard = normalise(text, language), normalise(transcript, language)
    asked_letters, heard_letters = (_space(language).join(words) for words in (asked, heard))
    character_errors = Levenshtein.distance(asked_letters, heard_letters)
    return Levenshtein.distance(asked, heard), len(asked), character_errors, len(asked_letters)


def align(text: str, transcript: str, language: str) -> list[Stretch]:
    """Align a transcript with its text. Errors that follow each other form one piece.

    Normalisation drops what is in brackets, which may be an aside that is read or a tag that is not. Here it
    is kept if that fits the transcript better.
    """
    heard, heard_places = _located(transcript, language)
    readings = [_located(each, language) for each in dict.fromkeys([text, text.translate(_BRACKETS)])]
    asked, asked_places = min(readings, key=lambda reading: Levenshtein.distance(reading[0], heard))
    stretches = []
    for same, group in groupby(Levenshtein.opcodes(asked, heard), lambda step: step.tag == "equal"):
        steps = list(group)
        source = slice(steps[0].src_start, steps[-1].src_end)
        target = slice(steps[0].dest_start, steps[-1].dest_end)
        old, new = _space(language).join(asked[source]), _space(language).join(heard[target])
        kind = "same" if same else "replaced" if old and new else "skipped" if old else "added"
        stretches.append(
            Stretch(Piece(kind, old, new), _span(asked_places, source), _span(heard_places, target))
        )
    return stretches


def sound_distance(asked: str, heard: str) -> int:
    """Estimate by how many sounds two normalised wordings differ, as in Soundex but keeping the syllables.

    Latin letters that sound alike count as the same, and so does any run of vowels. A digit or a Chinese or
    Japanese character counts as two sounds, and a letter of any other script as one.
    """
    return Levenshtein.distance(_sounds(asked), _sounds(heard))


def _sounds(words: str) -> str:
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", words)).replace("ph", "f")
    letters = re.sub(r"(?<=\w\w[^aeiou ])e\b|(?<=[cgstw])h", "", re.sub("c(?=[eiy])", "s", letters))  # silent
    letters = re.sub(r"([a-z])\1+", r"\1", letters.translate(_ALIKE))
    return re.sub(r"([\d\u3040-\u9fff])", r"\1\1", letters)


def written_words(text: str, language: str) -> list[re.Match[str]]:
    """Find the words of a text as it is written, without the punctuation around them."""
    return list(re.finditer(r"\w" if cer_leads(language) else _WRITTEN_WORD, text))


def _space(language: str) -> str:
    return "" if cer_leads(language) else " "


@cache
def _normaliser(language: str) -> Callable[[str], str]:
    if language == "en":
        return EnglishTextNormalizer()
    # Without `preserve_marks`, the vowel signs of Indic scripts and Thai would become spaces.
    return BasicTextNormalizer(split_letters=cer_leads(language), preserve_marks=True)


def _located(text: str, language: str) -> tuple[list[str], list[tuple[int, int]]]:
    """The normalised words, and the characters that each came from. "it's" gives two words."""
    words = normalise(text, language)
    unchanged, parts = set(words), []
    for match in written_words(text, language):
        word = match[0].lower()
        parts += [
            (part, match.span()) for part in ([word] if word in unchanged else normalise(word, language))
        ]
    places = [(0, 0)] * len(words)
    for same, group in groupby(
        Levenshtein.opcodes(words, [part for part, _ in parts]), lambda step: step.tag == "equal"
    ):
        steps = list(group)
        spans = [span for _, span in parts[steps[0].dest_start : steps[-1].dest_end]]
        for offset, n in enumerate(range(steps[0].src_start, steps[-1].src_end)):
            whole = (spans[0][0], spans[-1][1]) if spans else places[n - 1]
            places[n] = spans[offset] if same else whole
    return words, places


def _span(places: Sequence[tuple[int, int]], words: slice) -> slice:
    """The characters of some words. No words lie at the end of the word before them."""
    if words.stop > words.start:
        return slice(places[words.start][0], places[words.stop - 1][1])
    end = places[words.start - 1][1] if words.start else 0
    return slice(end, end)
