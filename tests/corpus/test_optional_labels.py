import pytest

from protovox.corpus.load import ReadOptions, load_sets
from protovox.errors import InputError

REAL = ("anger/ann_alpha.wav", "anger/bob_beta.wav", "joy/ann_gamma.wav")


def test_each_set_has_labels_on_all_clips_or_on_none(tree):
    sets = [tree("plain", "x.wav", "y.wav"), tree("sorted", "anger/x.wav", "joy/y.wav")]
    real, (plain, by_class) = load_sets(tree("real", *REAL), sets, labelled=None)
    assert (real.classes, plain.classes, by_class.classes) == (["anger", "joy"], [], ["anger", "joy"])
    with pytest.raises(InputError, match="has no labels"):
        load_sets(tree("real"), sets)


def test_a_partly_labelled_corpus_or_set_is_refused(tree):
    part = tree("part", "x.wav", "y.wav", ("metadata.csv", "path,label\nx.wav,anger\ny.wav,\n"))
    for real, candidates in [(tree("real", *REAL), part), (part, tree("plain", "z.wav"))]:
        with pytest.raises(InputError, match="no label for 1 clip"):
            load_sets(real, candidates, labelled=None)


def test_labels_that_only_some_clips_inherit_are_dropped(tree):
    sets = [tree("some", "ann_alpha_gen.wav", "new.wav"), tree("all", "ann_alpha_gen.wav", "ann_gamma_x.wav")]
    _, (some, every) = load_sets(tree("real", *REAL), sets, labelled=None)
    assert "label" not in some.table
    assert [bool(name) for name in some.column("named_after")] == [True, False]
    assert every.labels.tolist() == ["anger", "joy"]


def test_without_real_labels_a_set_is_checked_against_nothing(tree):
    own = tree("own", "x.wav", ("metadata.csv", "path,label\nx.wav,calm\n"))
    nested = tree("nested", "loose.wav", "fast/x.wav", "slow/y.wav", "empty/")
    real, (own, nested) = load_sets(tree("real", "a.wav", "b.wav"), [own, nested], labelled=None)
    assert (real.classes, own.classes, nested.classes, len(nested)) == ([], ["calm"], [], 3)


def test_classes_are_picked_only_where_there_are_labels(tree):
    options, plain = ReadOptions(classes=["joy"]), tree("plain", "x.wav", "y.wav")
    real, (candidates,) = load_sets(tree("real", *REAL), plain, options, labelled=None)
    assert (len(real), len(candidates)) == (1, 2)
    with pytest.raises(InputError, match="has no labels"):
        load_sets(plain, plain, options, labelled=None)
