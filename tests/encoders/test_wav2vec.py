"""On tiny models with random weights, against `transformers`' own forward pass."""

import numpy as np
import pytest
import torch

from protovox.encoders.embedder import embed
from protovox.encoders.load import load_encoder
from protovox.encoders.pretrained.wav2vec import Wav2vecEncoder
from protovox.errors import InputError

CLIPS = [np.random.default_rng(0).normal(size=size).astype(np.float32) for size in (9000, 4000, 100, 16000)]


@pytest.fixture(scope="module", params=["wav2vec2", "hubert", "wavlm", "wav2vec2 large", "wavlm large"])
def saved(request, tmp_path_factory):
    from transformers import AutoConfig, AutoModelForCTC

    kind, _, large = request.param.partition(" ")
    sizes = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 64}
    norms = {"do_stable_layer_norm": bool(large), "feat_extract_norm": "layer" if large else "group"}
    torch.manual_seed(0)
    model = AutoModelForCTC.from_config(
        AutoConfig.for_model(kind, conv_dim=[16] * 7, **sizes, **norms)
    ).eval()
    model.save_pretrained(folder := tmp_path_factory.mktemp("model"))
    return model, str(folder)


def test_the_lower_layers_are_those_of_the_whole_model(saved):
    model, folder = saved
    samples = (CLIPS[0] - CLIPS[0].mean()) / CLIPS[0].std()
    with torch.no_grad():
        theirs = model(torch.from_numpy(samples)[None], output_hidden_states=True).hidden_states
    ours = Wav2vecEncoder(folder, torch.device("cpu"), [0, 1, 3], torch.float32).frames([0.05 * CLIPS[0]])
    for layer, frames in zip([0, 1, 3], ours.layers, strict=True):
        torch.testing.assert_close(frames, theirs[layer][0], atol=1e-3, rtol=1e-3)


def test_batching_and_threads_do_not_change_a_vector(saved, tmp_path, monkeypatch):
    encoder = load_encoder(saved[1], "cpu")
    monkeypatch.setattr("protovox.encoders.executor.BATCH_SAMPLES", 10_000)
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)
    together = embed(encoder, enumerate(CLIPS), len(CLIPS)).values
    monkeypatch.setenv("PROTOVOX_CACHE", str(tmp_path))
    alone = np.concatenate([embed(encoder, [(0, clip)], 1).values for clip in CLIPS])
    np.testing.assert_allclose(together, alone, atol=2e-2)
    assert np.abs(together[0] - together[1]).max() > 0.1


def test_a_layer_that_the_model_lacks_is_refused(saved):
    with pytest.raises(InputError, match="has layers 0 to 4"):
        load_encoder(saved[1], "cpu", [5])
