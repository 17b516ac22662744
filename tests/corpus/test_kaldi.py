from protovox.corpus.load import load_corpus

FILES = (("wav.scp", "u1 a.wav\nu2 b.wav\nu3 c.wav\n"), ("text", "u1 one  two\nu2\nu3 [noise] three\n"))


def test_an_utterance_that_is_its_own_speaker_has_an_unknown_one(tree):
    sexes = ("spk2gender", "u1 m\nu2 f\nu3 f\n")
    corpus = load_corpus(tree("all", *FILES, ("utt2spk", "u1 u1\nu2 u2\nu3 u3\n"), sexes), labelled=False)
    assert "speaker" not in corpus.table and list(corpus.column("sex")) == ["male", "female", "female"]
    assert "3 utterances is unknown" in " ".join(corpus.notes)
    corpus = load_corpus(tree("some", *FILES, ("utt2spk", "u1 u1\nu2 ann\nu3 bob\n")), labelled=False)
    assert list(corpus.column("speaker")) == ["", "ann", "bob"]


def test_the_text_file_holds_the_words(tree):
    corpus = load_corpus(tree("data", *FILES), labelled=False)
    assert list(corpus.column("text")) == ["one  two", "", "[noise] three"]
