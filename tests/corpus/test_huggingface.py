"""Datasets made and saved by the `datasets` library, and the manifests that are written from them."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from datasets import Audio, ClassLabel, Dataset, DatasetDict

import protovox
from protovox.corpus.load import ReadOptions, load_corpus
from protovox.corpus.screen import screen
from protovox.corpus.write import write_manifest
from protovox.errors import InputError

SAMPLES = np.random.default_rng(0).uniform(-0.3, 0.3, (6, 8000)).astype("f4")
LABELS = ["sad", "angry"] * 3


def wav(samples, rate=16_000):
    soundfile.write(file := io.BytesIO(), samples, rate, "FLOAT", format="WAV")
    return file.getvalue()


def dataset(names=("sad", "angry"), column="audio", **columns):
    records = [
        {"bytes": wav(samples), "path": f"{LABELS[row]}_{row}.wav"} for row, samples in enumerate(SAMPLES)
    ]
    given = {column: records, "label": list(map(names.index, LABELS)), "speaker": [2, 2, 1, 1, 0, 0]}
    made = Dataset.from_dict(given | columns).cast_column(column, Audio())
    made = made.cast_column("label", ClassLabel(names=list(names)))
    return made.cast_column("speaker", ClassLabel(names=["ann", "bob", "cy"]))


def audio(corpus):
    return [samples for _, samples in sorted(corpus.waveforms(), key=lambda pair: pair[0])]


@pytest.mark.parametrize(("names", "column"), [(("sad", "angry"), "audio"), (("angry", "sad"), "path")])
def test_class_labels_get_their_names_in_every_form(tmp_path, names, column):
    made = dataset(names, column, speaker=[2, 2, 1, 1, 0, -1])
    made.to_parquet(tmp_path / "one.parquet")
    made.save_to_disk(tmp_path / "saved")
    for source in (made, made.with_format("torch"), tmp_path / "one.parquet", tmp_path / "saved"):
        corpus = load_corpus(source)
        assert list(corpus.labels) == LABELS
        assert list(corpus.column("speaker")) == ["cy", "cy", "bob", "bob", "ann", ""]
        np.testing.assert_array_equal(audio(corpus), SAMPLES)


def test_hidden_labels_are_no_class():
    assert load_corpus(dataset(label=[-1] * 6), labelled=None).classes == []
    with pytest.raises(InputError, match="no label for 1 clip"):
        load_corpus(dataset(label=[0, 1, 0, 1, 0, -1]))


def test_a_selection_a_transform_and_files_on_disk_are_respected(tmp_path):
    np.testing.assert_array_equal(audio(load_corpus(dataset().select([4, 1]))), SAMPLES[[4, 1]])

    def halved(batch):
        return batch | {"audio": [{"array": samples / 2, "sampling_rate": 16_000} for samples in SAMPLES]}

    corpus = load_corpus(dataset().cast_column("audio", Audio(decode=False)).with_transform(halved))
    assert np.array_equal(audio(corpus), SAMPLES / 2) and list(corpus.labels) == LABELS
    (tmp_path / "a.wav").write_bytes(wav(SAMPLES[0]))
    on_disk = {"bytes": None, "path": str(tmp_path / "a.wav")}
    for records in ([on_disk] * 6, [on_disk, *[{"bytes": wav(SAMPLES[1]), "path": None}] * 5]):
        assert load_corpus(dataset(audio=records)).clips[0].audio == tmp_path / "a.wav"
    with pytest.raises(InputError, match="streaming"):
        load_corpus(dataset().to_iterable_dataset())


def test_decoders_give_their_samples():
    class Decoder:
        """The public attributes of torchcodec's AudioDecoder, which needs FFmpeg's shared libraries."""

        metadata = SimpleNamespace(path="a.wav")

        def get_all_samples(self):
            return SimpleNamespace(data=torch.tensor(SAMPLES[:1]), sample_rate=16_000)

    corpus = load_corpus({"audio": [Decoder()], "label": "x"})
    assert np.array_equal(audio(corpus), SAMPLES[:1]) and list(corpus.column("path")) == ["a.wav"]


@pytest.mark.parametrize(
    "name", ["data/{split}-0000{n}-of-00002.parquet", "en/{split}/000{n}.parquet", "{split}_{n}/0.parquet"]
)
def test_shards_and_dictionaries_give_their_splits(tmp_path, name):
    parts = DatasetDict(train=dataset().select(range(4)), validation=dataset(("angry", "sad")).select([4, 5]))
    for split, part in parts.items():
        for n in range(2):
            (file := tmp_path / "hub" / name.format(split=split, n=n)).parent.mkdir(
                parents=True, exist_ok=True
            )
            part.shard(2, n, contiguous=True).to_parquet(file)
    parts.save_to_disk(tmp_path / "saved")
    for source in (parts, tmp_path / "hub", tmp_path / "saved"):
        corpus = load_corpus(source)
        assert list(corpus.labels) == LABELS and np.array_equal(audio(corpus), SAMPLES)
        assert [split[0] in "dv" for split in corpus.column("split")] == [False] * 4 + [True] * 2


def test_configurations_are_not_mixed_and_a_missing_shard_is_noted(tmp_path):
    for language in ("en", "de"):
        (tmp_path / language).mkdir()
        dataset().to_parquet(tmp_path / language / "train-00000-of-00003.parquet")
    with pytest.raises(InputError, match="several configurations"):
        load_corpus(tmp_path)
    assert "2 further shards" in " ".join(load_corpus(tmp_path / "en").notes)


def test_times_beside_audio_that_is_already_cut_are_not_applied_again():
    begins = np.array([0.1, 3.0, 17.52, 250.0, 0.0, 1200.3])
    corpus = load_corpus(dataset(begin_time=begins, end_time=begins + 0.5))
    assert np.array_equal(audio(corpus), SAMPLES) and corpus.column("original_start")[2] == "17.52"
    inside = load_corpus(dataset(begin_time=[0.3] * 6, end_time=[0.5] * 6))
    np.testing.assert_array_equal(audio(inside), SAMPLES[:, 4800:])
    with pytest.raises(InputError, match="in seconds"):
        screen([load_corpus(dataset(begin_time=[100] * 6, end_time=[500] * 6))])


def test_embedded_files_keep_their_rate_their_name_and_their_faults():
    records = [{"bytes": wav(SAMPLES[0], 8000), "path": "x_7.wav"}] * 5 + [
        {"bytes": b"<html>", "path": "x_8.wav"}
    ]
    corpus = load_corpus(dataset(audio=records), ReadOptions(pattern="x_{take}"))
    (corpus,) = screen([corpus], skip_bad=True)
    assert set(corpus.signal_stats["rate"]) == {8000} and set(corpus.column("take")) == {"7"}
    assert corpus.skipped == (("x_8.wav", "not audio in a known format, or damaged"),)


@pytest.mark.parametrize("out", ["folds.csv", "elsewhere/folds.parquet"])
@pytest.mark.parametrize("kind", ["file", "nameless file", "dataset", "arrays"])
def test_what_split_writes_reads_back_with_its_audio(tmp_path, kind, out):
    nameless = {"audio": [{"bytes": wav(samples), "path": None} for samples in SAMPLES]}
    made = dataset(**nameless) if kind == "nameless file" else dataset()
    made.to_parquet(tmp_path / "hub.parquet", batch_size=2)
    arrays = {
        "audio": SAMPLES,
        "rate": 16_000,
        "label": LABELS,
        "speaker": list("aabbcc"),
        "path": "same.wav",
    }
    source = {"dataset": made, "arrays": arrays}.get(kind, tmp_path / "hub.parquet")
    folds = protovox.split(source, out=tmp_path / out, folds=3)
    again = load_corpus(tmp_path / out)
    assert np.array_equal(audio(again), SAMPLES) and list(again.column("fold")) == list(folds.table["fold"])
    assert bool(list(tmp_path.rglob("*.audio.parquet"))) == ("file" not in kind)
    write_manifest(again.table.iloc[[5, 2]], tmp_path / "part" / "two.csv")
    np.testing.assert_array_equal(audio(load_corpus(tmp_path / "part" / "two.csv")), SAMPLES[[5, 2]])


def test_links_between_clips_in_memory_survive_and_move_with_the_manifest(tmp_path):
    links = {"path": ["a", "b"], "source": ["", "a"], "label": "x"}
    write_manifest(load_corpus({"audio": SAMPLES[:2], "rate": 8000, **links}), tmp_path / "old" / "m.csv")
    again = load_corpus((tmp_path / "old").rename(tmp_path / "new") / "m.csv")
    assert again.column("source")[1] == again.column("path")[0] and len(audio(again)[0]) == 16_000


def test_a_manifest_notices_that_its_parquet_file_has_changed(tmp_path):
    dataset().to_parquet(tmp_path / "hub.parquet")
    write_manifest(load_corpus(tmp_path / "hub.parquet"), tmp_path / "m.csv")
    assert pd.read_csv(tmp_path / "m.csv")["path"][1] == "hub.parquet#1/angry_1.wav"
    dataset().select([1, 0, 2, 3, 4, 5]).to_parquet(tmp_path / "hub.parquet")
    with pytest.raises(InputError, match="has changed"):
        load_corpus(tmp_path / "m.csv")


def test_a_manifest_keeps_its_audio_when_another_is_written_or_refused(tmp_path):
    first, second = (
        load_corpus({"audio": [samples], "rate": 16_000, "label": "x"}) for samples in SAMPLES[:2]
    )
    write_manifest(first, manifest := tmp_path / "m.csv")
    write_manifest(second, tmp_path / "m.parquet")
    manifest.write_text(manifest.read_text() + "\n")
    with pytest.raises(InputError, match="edited since"):
        write_manifest(second, manifest)
    np.testing.assert_array_equal(audio(load_corpus(manifest)), SAMPLES[:1])
