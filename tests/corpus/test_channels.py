from pathlib import Path

import numpy as np
import pytest
import soundfile

import protovox
from protovox.corpus.load import load_corpus
from protovox.corpus.write import write_manifest
from protovox.encoders.segments import stretches_around
from protovox.errors import InputError
from protovox.html.playlist import Playlist
from protovox.splits.copies import find_duplicates

SIDES = np.random.default_rng(0).uniform(-0.3, 0.3, (4, 16_000)).astype("f4")
A, B, C, D = SIDES
MIX = (A + B) / 2
FILES = {"call": [A, B], "other": [C, D], "mono": [A], "twin": [A, A], "array": SIDES}


@pytest.fixture
def corpus(tmp_path):
    """Loads rows that are written as "FILE CHANNEL"."""
    for name, channels in FILES.items():
        soundfile.write(tmp_path / f"{name}.wav", np.transpose(channels), 16_000, "FLOAT")

    def load(*rows, **columns):
        names, _, channels = zip(*(row.partition(" ") for row in rows), strict=True)
        paths = [tmp_path / f"{name}.wav" for name in names]
        return load_corpus({"path": paths, "Channel": channels, "label": "x", **columns})

    return load


def audio(corpus):
    return [samples for _, samples in sorted(corpus.waveforms(), key=lambda pair: pair[0])]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        *[
            ([f"call {first}", f"call {second}"], [A, B])
            for first, second in ["01", "12", "AB", "LR", ("left", "Right"), ("ch1", "ch2"), ("[0]", "[1]")]
        ],
        (["call 2", "other 1"], [B, C]),
        (["call B", "call ", "call both", "mono B"], [B, MIX, MIX, A]),
        (["array 0", "array 3"], [A, D]),
        (["array 1", "array 4"], [A, D]),
        (["twin 1", "mono 1"], [A, A]),
        (["mono 1", "mono 2", "mono right"], [A, A, A]),
        (["call telephone", "call studio"], [MIX, MIX]),
        (["call A", "call BBC", "call Vsauce"], [MIX, MIX, MIX]),
        (["call 1", "mono 17"], [MIX, A]),
        (["call 2", "mono 1"], [MIX, A]),  # the number of channels
    ],
)
def test_each_row_gets_the_channel_that_it_names(corpus, rows, expected):
    np.testing.assert_allclose(audio(corpus(*rows)), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["call 1", "other 1"], "from 0 or from 1"),
        (["array 1", "array 2"], "from 0 or from 1"),
        (["call 2", "other 2"], "the number of channels"),
        (["call 0", "call 1", "other 2"], 'row 3.*none is called "2"'),
        (["call left", "other right", "other rigth"], 'none is called "rigth"'),
    ],
)
def test_an_ambiguous_channel_is_named(corpus, rows, cause):
    with pytest.raises(InputError, match=cause):
        corpus(*rows)


def test_a_part_of_the_corpus_reads_back_with_its_channel(corpus, tmp_path):
    for rows, expected in [(["call 0", "call 1"], B), (["call 2", "call 1"], A)]:
        write_manifest(corpus(*rows).take(np.array([1])), tmp_path / "part.csv")
        np.testing.assert_array_equal(audio(load_corpus(tmp_path / "part.csv")), [expected])


def test_the_sides_of_a_call_are_different_clips_everywhere(corpus, tmp_path):
    sides = corpus("call 0", "call 1", "call 1", start=0.1, end=0.9)
    first, second, third = find_duplicates(sides)
    assert first != second == third
    stretches, members = stretches_around(sides.clips)
    assert ([stretch.channel for stretch in stretches], members) == ([0, 1], [[0], [1, 2]])
    playlist = Playlist(tmp_path)
    playlist.add(sides, 1)
    (entry,) = playlist.entries()
    assert "channel B" in entry["name"] and "src" not in entry


def test_augmented_clips_come_from_their_side_and_have_no_channel(corpus, tmp_path):
    protovox.augment_corpus(corpus("call 0", "call 1"), "noise=40", out=tmp_path / "out")
    copies = load_corpus(tmp_path / "out")
    assert "channel" not in copies.table and list(copies.column("source_channel")) == ["A", "B"]
    np.testing.assert_allclose(audio(copies), [A, B], atol=0.02)


def test_kaldi_names_channels_in_three_ways(corpus, tree, tmp_path):
    call = Path(tmp_path, "call.wav")
    scp = f"a {call}\nb {call}\nc sph2pipe -f wav -p -c 2 {call} |\nd sox {call} -t wav -c 1 - |\n"
    sides = "a call A\nb call B\nc call A\nd call A\n"
    root = tree("data", ("wav.scp", scp), ("reco2file_and_channel", sides))
    np.testing.assert_allclose(audio(load_corpus(root, labelled=False)), [A, B, B, MIX], atol=1e-7)
    tree("data", ("segments", "u1 b 0 -1.0\nu2 d 0.5 -1.00 1\n"))
    first, second = audio(load_corpus(root, labelled=False))
    assert np.array_equal(first, B) and np.array_equal(second, B[8000:])
