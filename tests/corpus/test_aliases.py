import pytest

from protovox.corpus.load import ReadOptions, load_corpus, load_sets
from protovox.errors import InputError

FILES = ["a1.wav", "a2.wav", "a3.wav", "a4.wav"]
WORDS = ["It rains, again.", "Who said so?", "Not a word more", "It rains, again."]


def read(label=None, **columns):
    return load_corpus({"path": FILES, **columns}, ReadOptions(label=label), labelled=None).table


@pytest.mark.parametrize(
    "name", ["text", "Transcript", "transcription", "Normalized Text", "wrd", "sentence"]
)
def test_words_are_text_and_also_name_the_sentence(name):
    table = read(**{name: WORDS})
    assert list(table["text"]) == list(table["sentence"]) == WORDS


def test_words_and_the_id_of_a_sentence_stay_apart():
    ids = ["s1", "s2", "s3", "s1"]
    for table in (read(sentence=ids, transcript=WORDS), read(sentence=WORDS, sentence_id=ids)):
        assert (list(table["text"]), list(table["sentence"])) == (WORDS, ids)
    assert list(read(sentence=["今天下雨了"] * 4)["text"]) == ["今天下雨了"] * 4


@pytest.mark.parametrize(
    ("name", "values", "standard"),
    [
        ("sentence", ["Rainbow passage", "English 21"], "text"),
        ("transcript", ["a.cha", "b.cha"], "text"),
        ("text", ["a.txt", "b.txt"], "text"),
        ("words", [12, 30], "text"),
        ("onset", ["bulbar", "limb"], "start"),
        ("onset", [0.1, 2.5], "start"),
        ("begin", [2019, 2020], "start"),
        ("offset", [0.01, 0.02], "start"),
        ("start_time", ["2024-05-01 10:00", "2024-05-02 11:30"], "start"),
        ("stop", ["p", "t"], "end"),
        ("stop", [1, 2], "end"),
        ("phone", ["iPhone 12", "Pixel"], "label"),
        ("phoneme", ["h ə l oʊ w ɜː l d", "j ɛ s s ɜː"], "label"),
        ("patient", ["yes", "no"], "speaker"),
        ("patient", [0, 1], "speaker"),
        ("subset", ["clean", "noisy"], "split"),
        ("source", ["youtube", "podcast"], "source"),
        ("reference", WORDS[:2], "reference"),
        ("reference", ["healthy", "ill"], "reference"),
        ("prompt", WORDS[:2], "reference"),
    ],
)
def test_a_column_whose_values_do_not_suit_its_name_is_only_carried_along(name, values, standard):
    assert standard not in read(**{name: values * 2})
    assert list(read(label=name, **{name: values * 2})["label"]) == [str(value) for value in values * 2]


@pytest.mark.parametrize(
    ("name", "values", "standard"),
    [
        ("phone", ["ax-h", "E"], "label"),
        ("word", ["yes", "turn left"], "label"),
        ("category", ["dog", "rain"], "label"),
        ("patient", ["P1", "P2"], "speaker"),
        ("subject", ["0", "1"], "speaker"),
        ("partition", ["train", "test"], "split"),
        ("source", ["rec_01", "rec_02"], "source"),
        ("source", ["a1", "a2"], "source"),
    ],
)
def test_an_alias_holds_where_its_values_suit(name, values, standard):
    assert list(read(**{name: values * 2})[standard]) == values * 2


def test_an_onset_is_a_time_beside_an_end_or_among_segments_of_one_file():
    times = {"onset": [0, 1, 2, 3], "duration": [1] * 4}
    assert list(read(begin=times["onset"], stop=[1, 2, 3, 4])["end"]) == [1, 2, 3, 4]
    assert list(read(path=["a.wav"] * 4, **times)["end"]) == [1, 2, 3, 4]
    with pytest.raises(InputError, match='Call "onset" start if'):
        read(**times)


def test_a_source_that_spans_speakers_is_a_collection():
    assert "source" not in read(source=["vox1", "vox1", "vox2", "vox2"], speaker=list("abcd"))


def test_the_site_of_onset_does_not_stop_a_clinical_corpus(data):
    corpus = load_corpus(data / "als")
    assert len(corpus) == 128 and "start" not in corpus.table and "bulbar" in corpus.distinct("onset")


def test_a_reference_becomes_an_absolute_path_and_text_is_inherited(tree):
    manifest = "path,label,sentence,text\nLJ001-0001.wav,a,s1,One two.\nLJ001-0002.wav,b,s2,Three four."
    real = tree("real", ("metadata.csv", manifest), "LJ001-0001.wav", "LJ001-0002.wav")
    rows = ["x.wav,a,p/v.wav,one two", "y.wav,a,LJ001-0002.wav,Five", "LJ001-0001_z.wav,a,LJ001-0001.wav,"]
    cloned = tree("cloned", ("metadata.csv", "\n".join(["path,label,prompt_wav,text", *rows])), "p/v.wav")
    plain = tree("plain", "LJ001-0002.wav")
    first, second = load_sets(real, [cloned, plain])[1]
    prompts = [cloned / "p" / "v.wav", real / "LJ001-0002.wav", real / "LJ001-0001.wav"]
    assert list(first.column("reference")) == list(map(str, prompts))
    assert list(first.column("sentence")) == ["s1", "Five", ""] and first.column("text")[2] == ""
    assert list(second.column("text")) == ["Three four."]
