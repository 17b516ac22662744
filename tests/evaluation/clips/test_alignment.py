import jiwer
import numpy as np
import pytest

from protovox.evaluation.clips.alignment import align, count_errors, normalise, sound_distance


def pieces(text, transcript, language="en"):
    return [stretch.piece for stretch in align(text, transcript, language)]


def test_counts_equal_jiwers_and_pieces_spell_both_sides():
    rng, words = np.random.default_rng(0), ["red", "green", "a", "tree", "trees", "is", "tall"]
    for _ in range(60):
        text, transcript = (" ".join(rng.choice(words, rng.integers(least, 9))) for least in (1, 0))
        word_errors, total, character_errors, characters = count_errors(text, transcript, "en")
        assert word_errors / total == pytest.approx(jiwer.wer(text, transcript))
        assert character_errors / characters == pytest.approx(jiwer.cer(text, transcript))
        found = pieces(text, transcript)
        assert " ".join(piece.asked for piece in found if piece.asked) == text
        assert " ".join(piece.heard for piece in found if piece.heard) == transcript


def test_ways_of_writing_are_no_errors():
    assert count_errors("Mr. Bell’s COLOUR, twenty-one!", "mister Bell's color 21", "en") == (0, 5, 0, 23)


def test_a_difference_is_located_in_the_written_texts():
    text, transcript = "It's twenty-one green “trees”, sir.", "It is 21 trees, madam."
    stretches = [each for each in align(text, transcript, "en") if each.piece.kind != "same"]
    assert [(each.piece.kind, text[each.asked], transcript[each.heard]) for each in stretches] == [
        ("skipped", "green", ""),
        ("replaced", "sir", "madam"),
    ]


@pytest.mark.parametrize("transcript", ["He came at last.", "He came."])
def test_brackets_may_be_read_or_not(transcript):
    assert [piece.kind for piece in pieces("He came (at last).", transcript)] == ["same"]


def test_a_language_without_spaces_is_counted_by_character():
    assert count_errors("今天 天气很好。", "今天天气不好", "zh") == (1, 6, 1, 6)
    assert pieces("今天天气很好。", "今天天气不好", "zh")[1] == ("replaced", "很", "不")


def test_vowel_signs_do_not_split_words():
    assert normalise("नमस्ते दुनिया।", "hi") == ["नमस्ते", "दुनिया"]


def test_words_that_sound_alike_are_close():
    assert sound_distance("tarpey", "tarbe") <= 1 and sound_distance("philip", "fill up") == 0
    assert sound_distance("structure", "print") >= 4 and sound_distance("federal", "") == 7
