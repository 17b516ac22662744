import numpy as np
import pandas as pd
import pytest
import soundfile

import protovox
from protovox.corpus.load import load_corpus
from protovox.errors import InputError


def test_new_speakers_digits_are_recognised_from_audio_without_labels(model, new):
    result = protovox.predict(model, list(new["path"]))
    assert list(result.table) == ["path", "predicted", "p_0", "p_1", "p_2", "p_3", "confidence", "warning"]
    assert list(result.table["path"]) == list(new["path"])
    assert np.mean(result.predicted == new["label"]) >= 0.9
    np.testing.assert_allclose(result.probabilities.sum(1), 1)
    assert "on new speakers" in repr(model)
    assert model.expected.low < model.expected.value


def test_rows_keep_their_order_across_sources_repeats_and_bad_files(model, new, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    first, last = new["path"].iloc[[0, -1]]
    sources = [last, tmp_path / "bad.wav", new.iloc[[0, 0, -1]], first]
    with pytest.raises(InputError, match=r"bad\.wav"):
        protovox.predict(model, sources)
    assert list(protovox.predict(model, sources, skip_bad=True).predicted) == ["3", "", "0", "0", "3", "0"]


def test_unfamiliar_speech_is_none_of_these_only_when_asked(model, new, data):
    sentence = data / "emodb/anger/03a01Wa.wav"
    assert protovox.predict(model, sentence).predicted[0] in model.classes
    declined = protovox.predict(model, [sentence, new], none_below=0.05).predicted == "none of these"
    assert declined[0]
    assert declined[1:].mean() < 0.25


def test_adding_a_class_equals_fitting_on_everything(model, known, new, tmp_path):
    protovox.fit(known[known["label"] != "1"], out=tmp_path)
    grown = protovox.add(tmp_path, known[known["label"] == "1"], out=tmp_path)
    assert grown.expected.value == pytest.approx(model.expected.value)
    ours, theirs = (protovox.predict(each, new).probabilities for each in (tmp_path, model))
    np.testing.assert_allclose(ours, theirs, atol=0.01)


@pytest.mark.parametrize("method", ["siamese", "matching", "meta-lstm", "gnn:class"])
def test_a_trained_method_is_saved_and_takes_a_new_class_without_training(vectors, method, tmp_path):
    model = protovox.fit(vectors[vectors["label"] != "a"], method=method, steps=2, out=tmp_path)
    pd.testing.assert_frame_equal(
        protovox.predict(tmp_path, vectors).table, protovox.predict(model, vectors).table
    )
    grown = protovox.add(tmp_path, vectors[vectors["label"] == "a"], out=tmp_path)
    assert grown.expected.value is None
    result = protovox.predict(tmp_path, vectors, adapt_speaker=True, none_below=0.001)
    assert result.recall.value > 0.8
    assert "Declined" in repr(result)


@pytest.mark.parametrize("method", ["prototypical", "siamese", "matching", "meta-lstm", "gnn"])
@pytest.mark.parametrize("rows", [[0, 5], [0, 5, 15, 20], [0, 1, 2, 5, 6, 10, 15, 16, 20]])
def test_the_smallest_and_most_uneven_corpora_can_be_fitted(vectors, method, rows):
    model = protovox.fit(vectors.iloc[rows], method=method, steps=1)
    np.testing.assert_allclose(protovox.predict(model, vectors).probabilities.sum(1), 1)


def test_adding_a_clip_again_corrects_its_label(model, known):
    again = protovox.add(model, known[:3].assign(label="1"))
    counts = np.bincount(again.head.examples.labels) - np.bincount(model.head.examples.labels)
    assert counts.tolist() == [-3, 3, 0, 0] and "already held 3" in repr(again)
    assert protovox.add(model, known).expected.value == pytest.approx(model.expected.value)


def test_labels_that_are_nearly_alike_are_matched_or_named(vectors):
    model = protovox.fit(vectors.replace({"label": {"a": "0.0", "b": "1.0", "c": "2.0"}}))
    numbered = vectors.replace({"label": {"a": "0", "b": "1", "c": "2"}})
    assert protovox.predict(model, numbered).recall.value > 0.9
    assert 'no class "c"' in repr(protovox.predict(model, numbered.replace({"label": {"2": "c"}})))
    assert "letter case" in repr(protovox.fit(vectors.replace({"label": {"a": "One", "b": "one"}})))


def test_one_clip_under_two_labels_gives_even_odds(known):
    model = protovox.fit(known.iloc[[0, 0]].assign(label=["a", "b"]))
    np.testing.assert_allclose(protovox.predict(model, known.head(3)).probabilities, 0.5)


def test_dev_and_test_rows_are_never_fitted(vectors):
    model = protovox.fit(vectors.assign(split=np.where(vectors["speaker"] < 2, "train", "test")))
    assert len(model.head.examples) == 30
    assert "Left out 30 clips" in repr(model)


def test_copies_under_other_speakers_names_do_not_raise_the_expected_score():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"vector": list(random.normal(size=(80, 300))), "label": [0, 1] * 40, "speaker": np.arange(80) // 8}
    )
    assert protovox.fit(pd.concat([table, table.assign(speaker=table["speaker"] + 10)])).expected.value < 0.7


def test_altered_clips_stay_with_their_sources():
    random = np.random.default_rng(0)
    values, names = random.normal(size=(60, 300)), [f"{row}.wav" for row in range(120)]
    table = {"path": names, "source": [""] * 60 + names[:60], "label": [0, 1] * 60}
    model = protovox.fit(
        table | {"vector": np.concatenate([values, values + 0.3 * random.normal(size=values.shape)])}
    )
    assert model.expected.value < 0.7


def test_one_speaker_or_one_example_makes_no_claim_about_new_speakers(known, new):
    assert "new recordings" in repr(protovox.fit(known[known["speaker"] == "george"]))
    model = protovox.fit(known.groupby("label").head(1))
    assert model.expected.value is None
    assert "not calibrated" in repr(model)
    assert protovox.predict(model, new).recall.value > 0.4
    with pytest.raises(InputError, match="two or more clips"):
        protovox.predict(model, new, none_below=0.05)


def test_exported_vectors_are_a_corpus_whose_model_also_takes_audio(known, new, tmp_path):
    protovox.embed(known, out=tmp_path / "known.parquet")
    exported = protovox.embed(new, out=tmp_path / "new.parquet")
    assert exported.vectors.shape == (24, 4 * 1024)
    model = protovox.fit(tmp_path / "known.parquet")
    stored, heard = (protovox.predict(model, each).probabilities for each in (tmp_path / "new.parquet", new))
    np.testing.assert_allclose(stored, heard, atol=1e-4)


def test_phones_are_learned_in_context(data):
    table = load_corpus(data / "emodb" / "phones.csv").table
    table = table[
        table["path"].isin(table.drop_duplicates("path").groupby("speaker")["path"].nth([0, 5]))
        & table["label"].isin(["a", "n", "s", "I"])
    ]
    model = protovox.fit(table[table["speaker"] < "14"])
    result = protovox.predict(model, table[table["speaker"] >= "14"])
    assert model.recipe.in_context
    assert list(result.table)[:4] == ["path", "start", "end", "predicted"]
    assert result.recall.value > 0.85


def test_a_speaker_model_names_and_verifies_speakers(digits, known, new):
    model = protovox.fit(known, label="speaker", augment=False)
    assert model.expected.value > 0.85
    one, again, other = new["path"].iloc[[0, 1, 13]]
    same, different = (protovox.verify(one, each, model=model) for each in (again, other))
    assert same.same
    assert same.probability > different.probability
    assert protovox.verify(one, soundfile.read(again)[0], model=model, rate=8000).score == pytest.approx(
        same.score, abs=0.01
    )
    assert same.error == model.threshold.error
    assert "theo" in protovox.add(model, new).classes
    with pytest.raises(InputError, match="--adapt-speaker"):
        protovox.fit(digits, label="speaker", adapt_speaker=True)


def test_a_model_of_words_cannot_verify_speakers(model, known):
    with pytest.raises(InputError, match="cannot verify speakers"):
        protovox.verify(*known["path"][:2], model=model)


@pytest.mark.parametrize("method", ["prototypical", "matching"])
def test_a_trained_encoder_is_saved_and_serves_as_an_encoder_for_other_clips_only(
    known, new, method, tmp_path
):
    model = protovox.fit(known, encoder="cnn-small", method=method, steps=2, out=tmp_path / "model")
    np.testing.assert_allclose(
        protovox.predict(tmp_path / "model", known).probabilities,
        protovox.predict(model, known).probabilities,
    )
    second = protovox.fit(new, encoder=str(tmp_path / "model"), out=tmp_path / "second")
    assert second.recipe.weights == model.recipe.weights
    assert len(protovox.predict(tmp_path / "second", known).table) == len(known)
    with pytest.raises(InputError, match="trained on some of these clips"):
        protovox.evaluate(known, new, encoder=str(tmp_path / "second"))
    with pytest.raises(InputError, match="must be trained first"):
        protovox.embed(new, encoder="cnn")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["a"]}, "has one class"),
        ({"balance": ["dialect"]}, 'no column "dialect"'),
        ({"shrinkage": 0}, "at least 0.01"),
        ({"encoder": "openai/whisper-base"}, "no audio"),
        ({"task": "words"}, "no task"),
    ],
)
def test_bad_options_name_their_fix(vectors, options, message):
    with pytest.raises(InputError, match=message):
        protovox.fit(vectors, **options)
