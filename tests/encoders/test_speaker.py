"""Trained speaker models. The checkpoints are small and random: they show the arithmetic, not accuracy."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch
import transformers

from protovox.corpus.embeddings import Embeddings
from protovox.corpus.load import load_corpus
from protovox.encoders.pretrained.speaker import SpeakerEncoder
from protovox.errors import InputError
from protovox.evaluation.voices.real_voices import RealVoices


def stock_embeddings(folder, waveforms):
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    model = transformers.AutoModelForAudioXVector.from_pretrained(folder)
    with torch.no_grad():
        inputs = (extractor(each, sampling_rate=16000, return_tensors="pt") for each in waveforms)
        return torch.cat([model(**each).embeddings for each in inputs])


@pytest.mark.parametrize(
    ("kind", "normalises"), [("wavlm", False), ("unispeech-sat", True), ("wav2vec2", True)]
)
def test_embeddings_equal_those_of_stock_transformers(save_x_vector_model, tmp_path, kind, normalises):
    folder, rng = save_x_vector_model(tmp_path, kind, normalises), np.random.default_rng(0)
    waveforms = [(0.1 + rng.normal(0, 0.2, length)).astype(np.float32) for length in (9000, 20000)]
    # Checkpoints that older versions of torch saved have other names for the weight normalisation.
    weights = safetensors.torch.load_file(tmp_path / "model.safetensors")
    expected = stock_embeddings(folder, waveforms).clone()
    old = {"parametrizations.weight.original0": "weight_g", "parametrizations.weight.original1": "weight_v"}
    for new_name, old_name in old.items() if kind == "wavlm" else ():
        weights = {name.replace(new_name, old_name): value.clone() for name, value in weights.items()}
    (tmp_path / "model.safetensors").write_bytes(safetensors.torch.save(weights))
    found = SpeakerEncoder(folder, "cpu").embed(enumerate([*waveforms, np.zeros(3, np.float32)]), 3)
    np.testing.assert_allclose(found[:2], expected, atol=1e-4 * expected.abs().max())
    assert np.isfinite(found).all()


def test_pickled_weights_and_other_models_are_refused(save_x_vector_model, tmp_path):
    folder = save_x_vector_model(tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"(?s)pytorch_model\.bin.*ForXVector\..*save_pretrained"):
        SpeakerEncoder(folder)
    with pytest.raises(InputError, match="not a speaker model"):
        SpeakerEncoder("openai/whisper-base")


def test_speaker_similarity_is_the_plain_cosine(save_x_vector_model, tmp_path, data):
    folder, corpus = save_x_vector_model(tmp_path), load_corpus(data / "emodb")
    rows = corpus.table[corpus.table["speaker"] < "09"].groupby("speaker").head(6).index.to_numpy()
    real = corpus.take(rows)
    names, paths, unused = (
        real.column("speaker"),
        real.column("path"),
        Embeddings(np.zeros((12, 1, 1), np.float32)),
    )
    stock = stock_embeddings(folder, [soundfile.read(path, dtype="float32")[0] for path in paths])
    stock = torch.nn.functional.normalize(stock.double())
    voices = RealVoices(real, unused, names, np.arange(12), folder, "cpu")

    cloned = replace(real, table=real.table.assign(reference=np.roll(paths, 1)))
    scores = voices.score(cloned, unused, names)
    np.testing.assert_allclose(scores.similarity, (stock * stock.roll(1, 0)).sum(1), atol=1e-5)
    assert scores.speaker_encoder == folder and np.ptp(scores.similarity) > 1e-3

    others = torch.tensor((names[:, None] == names) & ~np.eye(12, dtype=bool)).double() @ stock
    scores = voices.score(real, unused, names, made_from=np.arange(12))
    for found in (scores.similarity, scores.real_similarity):
        np.testing.assert_allclose(found, torch.cosine_similarity(stock, others), atol=1e-5)
