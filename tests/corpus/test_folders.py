import pandas as pd
import pytest

from protovox.corpus.load import ReadOptions, load_corpus
from protovox.corpus.write import write_csv
from protovox.errors import InputError


def rows(corpus, columns):
    return [" ".join(map(str, row)) for row in corpus.table[columns.split()].itertuples(index=False)]


def test_class_folders_pass_over_what_is_not_a_clip(tree):
    junk = ["joy/._a.wav", ".DS_Store", "joy/a.txt", "__MACOSX/joy/a.wav", ".git/x", "docs/terms.pdf"]
    root = tree("c", "joy/a.wav", "joy/deep/b.FLAC", "03/a.mp3", *junk)
    write_csv(pd.DataFrame({"a": [1]}), root / "folds" / "fold-1" / "train.csv")
    write_csv(pd.DataFrame({"a": [1]}), root / "joy" / "predictions.csv")
    write_csv(pd.DataFrame({"path": ["a.wav"]}), tree("c/noisy", "a.wav") / "metadata.csv")
    (root / "joy" / "loop").symlink_to(root)
    corpus = load_corpus(root)
    assert (
        list(corpus.labels) == ["03", "joy", "joy"]
        and "noisy" in corpus.notes[0]
        and "subfolders" in corpus.notes[1]
    )


@pytest.mark.parametrize("empty", ["sad/", "sad/notes.txt", "sad/._a.wav"])
def test_a_class_folder_without_audio_is_an_error_unless_left_out(tree, empty):
    root = tree("c", "joy/a.wav", "calm/a.wav", empty)
    with pytest.raises(InputError, match='Class "sad" is empty'):
        load_corpus(root)
    assert load_corpus(root, ReadOptions(classes=["joy", "calm"])).classes == ["calm", "joy"]


def test_a_flat_folder_or_one_file_needs_no_labels_only_if_told_so(tree):
    root = tree("c", "a.wav", "1_anger_3.wav")
    assert [len(load_corpus(source, labelled=False)) for source in (root, root / "a.wav")] == [2, 1]
    with pytest.raises(InputError, match=r"no labels.*--pattern"):
        load_corpus(root)


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("{speaker}_{label}_*", "03_joy_take_1.wav"),
        ("{speaker}/{emotion}/*.wav", "03/joy/a.wav"),
        ("{speaker:2}???{label}", "03a01joy.wav"),
        ("{speaker}-*", "joy/03-1.wav"),
    ],
)
def test_a_pattern_reads_names(tree, pattern, name):
    assert rows(load_corpus(tree("c", name), ReadOptions(pattern=pattern)), "speaker label") == ["03 joy"]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("{speaker}_{label}_*", r"does not fit 1 file.*odd\.wav"), ("{label}-*", "fits no"), ("*", "braces")],
)
def test_a_pattern_that_misses_files_names_them(tree, pattern, cause):
    with pytest.raises(InputError, match=cause):
        load_corpus(tree("c", "03_joy_1.wav", "odd.wav"), ReadOptions(pattern=pattern))


def test_hugging_face_folders_give_splits(tree):
    plain = tree("plain", "data/train/joy/a.wav", "data/validation/sad/a.wav")
    listed = tree(
        "listed",
        ("train/metadata.csv", "file_name,label\na.wav,joy"),
        ("validation/metadata.jsonl", '{"file_name": "a.wav", "label": "sad"}'),
    )
    for root in (plain, listed):
        assert rows(load_corpus(root), "split label") == ["train joy", "dev sad"]
    assert load_corpus(listed).clips[1].audio == listed / "validation" / "a.wav"


def test_a_kaldi_folder_gives_segments_and_runs_no_command(tree, tmp_path):
    root = tree(
        "recipe",
        "audio/one.wav",
        "audio/two.flac",
        ("data/train/wav.scp", "r1 audio/one.wav\nr2 flac -c -d -s audio/two.flac |\n"),
        ("data/train/segments", "u1 r1 0.5 1.5\nu2 r2 2 -1\n"),
        ("data/train/utt2spk", "u2 08\nu1 03\n"),
        ("data/train/utt2emo", "u1 joy\nu2 sad\n"),
        ("data/train/spk2gender", "03 m\n08 f\n"),
    )
    corpus = load_corpus(root / "data" / "train")
    assert rows(corpus, "start end label speaker sex") == ["0.5 1.5 joy 03 male", "2.0 nan sad 08 female"]
    assert corpus.clips[1].audio == root / "audio" / "two.flac"
    for command in (f"touch {tmp_path}/ran.wav |", "sox audio/one.wav -t wav - speed 0.9 |"):
        (root / "data" / "train" / "wav.scp").write_text(f"r1 {command}")
        with pytest.raises(InputError, match="runs none"):
            load_corpus(root / "data" / "train")
    assert not (tmp_path / "ran.wav").exists()


def test_audformat_tables_are_joined_and_pickles_refused(tree):
    root = tree(
        "db",
        "db.yaml",
        ("db.files.csv", "file,speaker\nwav/a.wav,3\nwav/b.wav,8\n"),
        ("db.speaker.csv", "speaker,gender\n3,male\n8,female\n"),
        ("db.emotion.test.csv", "file,start,end,emotion\nwav/a.wav,0 days 00:00:00.500000,,anger\n"),
    )
    times = {"start": pd.to_timedelta(["0s"]), "end": pd.to_timedelta(["61.2s"])}
    pd.DataFrame({"file": ["wav/b.wav"], **times, "emotion": ["joy"]}).to_parquet(
        root / "db.emotion.train.parquet"
    )
    expected = ["0.5 nan anger 3 male test", "0.0 61.2 joy 8 female train"]
    assert rows(load_corpus(root), "start end label speaker sex split") == expected
    assert rows(load_corpus(root / "db.emotion.test.csv"), "label sex") == ["anger male"]
    with pytest.raises(InputError, match="Pickled"):
        load_corpus(tree("pickled", "db.yaml", "db.emotion.pkl"))


@pytest.mark.parametrize("name", ["emodb", "ravdess", "fsdd"])
def test_real_corpora_are_recognised_as_their_own_metadata_describes_them(tree, data, name):
    stated = pd.read_csv(data / name / "metadata.csv", dtype=str).drop(columns="fold", errors="ignore")
    stated["path"] = stated["path"].str.replace(r"^[a-z]+/", "wav/", regex=True)
    corpus = load_corpus(tree(name, *stated["path"], "lablaut/a.txt"))
    shared = [column for column in stated if column != "path" and not column.startswith("listeners")]
    assert corpus.table[shared].to_numpy().tolist() == stated.sort_values("path")[shared].to_numpy().tolist()
    assert name in corpus.notes[0].lower()


def test_class_folders_outrank_the_label_in_a_known_name(tree):
    corpus = load_corpus(tree("c", "high/03a01Wa.wav", "low/08a01Wa.wav"))
    assert rows(corpus, "label speaker") == ["high 03", "low 08"]


TIMIT = [
    *(f"TRAIN/DR1/FCJF0/{name}" for name in ("SA1.WAV", "SI648.WAV", "SI648.WAV.wav")),
    ("TRAIN/DR1/FCJF0/SI648.PHN", "0 1600 h#\n1600 2000 q\n2000 4000 ix\n"),
    "test/dr2/mabw0/sx134.wav",
    ("test/dr2/mabw0/sx134.phn", "0 800 zh\n"),
]
TURNS = {"F000": "exc", "M000": "ang", "M001": "fru"}


@pytest.mark.parametrize(
    ("name", "files", "columns", "expected"),
    [
        (
            "TIMIT",
            TIMIT,
            "start end label speaker sex dialect split",
            [
                "0.0 0.1 sil FCJF0 female DR1 train",
                "0.125 0.25 ih FCJF0 female DR1 train",
                "0.0 0.05 sh MABW0 male DR2 test",
            ],
        ),
        (
            "CREMA-D",
            [
                "AudioWAV/1001_DFA_ANG_XX.wav",
                "AudioMP3/1001_DFA_ANG_XX.mp3",
                ("VideoDemographics.csv", '"ActorID","Age","Sex"\n1001,51,"Male"'),
            ],
            "label speaker sentence sex",
            ["anger 1001 DFA male"],
        ),
        (
            "IEMOCAP",
            [
                *(f"Session1/sentences/wav/Ses01F_impro01/Ses01F_impro01_{turn}.wav" for turn in TURNS),
                "Session1/dialog/wav/Ses01F_impro01.wav",
                (
                    "Session1/dialog/EmoEvaluation/Ses01F_impro01.txt",
                    "".join(
                        f"[1.0 - 2.0]\tSes01F_impro01_{turn}\t{code}\t[2.5]\n" for turn, code in TURNS.items()
                    ),
                ),
            ],
            "label speaker sex",
            ["happiness Ses01F female", "anger Ses01M male"],
        ),
        (
            "ESD",
            ["0001/Neutral/test/0001_000021.wav", "0011/Angry/train/0011_000351.wav"],
            "label speaker sentence",
            ["Neutral 0001 Chinese 21", "Angry 0011 English 1"],
        ),
        (
            "Speech Commands",
            [
                "no/0a7c2a8d_nohash_0.wav",
                "yes/1b88bf70_nohash_1.wav",
                "_background_noise_/pink_noise.wav",
                "validation_list.txt",
                ("testing_list.txt", "yes/1b88bf70_nohash_1.wav\n"),
            ],
            "label speaker split",
            ["no 0a7c2a8d train", "yes 1b88bf70 test"],
        ),
        (
            "VoxCeleb",
            ["wav/id10001/1zcIwhmdeo4/00001.wav", "wav/id10002/0_laIeN-Q44/00001.wav"],
            "label speaker video",
            ["id10001 id10001 1zcIwhmdeo4", "id10002 id10002 0_laIeN-Q44"],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and value[0].isupper() else "",
)
def test_known_corpora_are_recognised_as_they_unpack(tree, name, files, columns, expected):
    root = tree("download/corpus", *files)
    for folder in (root, root.parent):
        corpus = load_corpus(folder)
        assert rows(corpus, columns) == expected and name in corpus.notes[0]


def test_timit_gives_whole_utterances_for_dialects(tree):
    corpus = load_corpus(tree("timit", *TIMIT), ReadOptions(label="dialect"))
    assert list(corpus.labels) == ["DR1", "DR2"] and corpus.clips[0].end_s is None


LISTED = "file_name,emotion\na.wav,joy"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            [(f"{split}/metadata.csv", LISTED) for split in ("train", "test", "test_noisy")],
            ["test joy", "test_noisy joy", "train joy"],
        ),
        ([("train/metadata.csv", LISTED), "train/a.wav", "test/sad/b.wav"], ["train joy", "test sad"]),
        ([("data/train/metadata.csv", LISTED), "data/train/a.wav"], ["train joy"]),
        (
            [("train_set/metadata.csv", LISTED), "train_set/a.wav", "dev_set/sad/b.wav"],
            ["train joy", "dev sad"],
        ),
        (["train_set/joy/a.wav", "TestSet/sad/b.wav"], ["test sad", "train joy"]),
        (["train/joy/a.wav", "test/joy/b.wav", "hard/sad/c.wav"], ["hard sad", "test joy", "train joy"]),
        (
            [
                "vox1_dev_wav/wav/id10001/1zcIwhmdeo4/00001.wav",
                "vox1_test_wav/wav/id10270/5r0dWxy17C8/00001.wav",
            ],
            ["dev id10001", "test id10270"],
        ),
    ],
)
def test_every_split_is_read_and_none_becomes_a_class(tree, files, expected):
    assert rows(load_corpus(tree("c", *files)), "split label") == expected


def test_audio_beside_the_splits_is_reported(tree):
    corpus = load_corpus(tree("c", ("train/metadata.csv", LISTED), "train/a.wav", "noise/n.wav"))
    assert len(corpus) == 1 and "Passed over 1 audio file in no split" in corpus.notes[1]


@pytest.mark.parametrize("names", [["post_test", "pre_test"], ["car", "train"], ["English", "German"]])
def test_classes_may_be_called_like_splits_or_languages(tree, names):
    assert load_corpus(tree("c", *(f"{name}/a.wav" for name in names))).classes == names


def test_the_languages_of_esd_are_no_classes(tree):
    root = tree("c", "English/0011/Angry/0011_000351.wav", "Mandarin/0001/Sad/0001_001051.wav")
    assert load_corpus(root).classes == ["Angry", "Sad"]
