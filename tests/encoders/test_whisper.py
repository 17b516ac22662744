import numpy as np
import pytest
import soundfile
import torch
from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperForConditionalGeneration, WhisperModel

from protovox.encoders.int8 import has_int8
from protovox.encoders.load import load_encoder
from protovox.encoders.pooling import pool, prepare
from protovox.encoders.pretrained.whisper import WhisperEncoder, log_mel
from protovox.errors import InputError

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def clips(data):
    speech = [soundfile.read(path, dtype="float32")[0] for path in sorted(data.glob("emodb/*/03a0[12]*"))[:5]]
    return [*speech, speech[0][8000:8320], speech[1][5000:9321]]


@pytest.fixture(scope="module")
def encoder():
    return load_encoder(device="cpu")


def cosine(a, b):
    a, b = a.reshape(len(a), -1), b.reshape(len(b), -1)
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def stock_features(samples, bands):
    extractor = WhisperFeatureExtractor(feature_size=bands)
    return extractor(samples, sampling_rate=16000, padding=False, return_tensors="pt").input_features


@torch.inference_mode()
def stock_states(model, samples):
    gelu = torch.nn.functional.gelu
    x = gelu(model.conv2(gelu(model.conv1(stock_features(samples, model.config.num_mel_bins))))).mT
    states = [x + model.embed_positions.weight[: x.shape[1]]]
    for layer in model.layers:
        out = layer(states[-1], None, layer_head_mask=None)
        states.append(out[0] if isinstance(out, tuple) else out)
    return [state[0] for state in states]


@pytest.mark.parametrize("bands", [80, 128])
def test_features_equal_the_stock_extractors(clips, bands):
    for samples in clips:
        torch.testing.assert_close(
            log_mel(samples, bands), stock_features(samples, bands)[0].T, atol=1e-3, rtol=0
        )


def test_packed_frames_equal_the_transformers_layers_in_fp32(clips):
    stock = WhisperModel.from_pretrained("openai/whisper-base").encoder.float().eval()
    ours = WhisperEncoder("openai/whisper-base", CPU, dtype=torch.float32)
    frames = ours.frames(clips)
    expected = [stock_states(stock, samples) for samples in clips]
    assert (ours.content_layers, len(ours.blocks)) == ((2, 3, 4), 4)
    for layer, packed in zip(ours.layers, frames.layers, strict=True):
        torch.testing.assert_close(
            packed, torch.cat([each[layer] for each in expected]), atol=5e-3, rtol=1e-3
        )


def test_a_sharded_checkpoint_folder_loads_and_its_weights_key_the_cache(clips, tmp_path):
    size = {"d_model": 32, "encoder_attention_heads": 2, "decoder_attention_heads": 2, "num_mel_bins": 128}
    config = WhisperConfig(encoder_layers=3, decoder_layers=1, encoder_ffn_dim=64, decoder_ffn_dim=8, **size)
    settings = []
    for seed in (0, 1):
        torch.manual_seed(seed)
        model = WhisperForConditionalGeneration(config).eval()
        model.save_pretrained(tmp_path, max_shard_size="50KB")
        ours = WhisperEncoder(str(tmp_path), CPU, layers=[3], dtype=torch.float32)
        expected = stock_states(model.model.encoder, clips[0])[3]
        torch.testing.assert_close(ours.frames(clips[:1]).layers[0], expected, atol=1e-4, rtol=0)
        settings.append(ours.settings)
    assert settings[0] != settings[1]


def test_the_quicker_precisions_give_the_fp32_vector(encoder, clips):
    exact = WhisperEncoder("openai/whisper-base", CPU, dtype=torch.float32)
    clips = [*clips, *clips[:2], np.resize(clips[0], 20 * 16000 + 777)]  # like lengths, and a long window
    expected, least = pool(exact, clips), 0.9995 if encoder.dtype == torch.int8 else 0.9999
    assert cosine(pool(encoder, clips), expected).min() > least
    if has_int8():
        quick = WhisperEncoder("openai/whisper-base", CPU, dtype=torch.int8)
        assert cosine(pool(quick, clips[:3]), expected[:3]).min() > 0.9995
        assert quick.settings == exact.settings | {"precision": "int8"}


def test_a_vector_does_not_depend_on_its_batch(encoder, clips):
    alone = np.concatenate([pool(encoder, [samples]) for samples in clips])
    assert cosine(alone, pool(encoder, clips[::-1])[::-1]).min() > 0.9999
    assert cosine(alone[:1], alone[1:2]) < 0.999


def test_level_and_end_silence_do_not_change_a_vector(encoder, clips):
    padded, louder = np.pad(clips[0], 1600) / 8, np.pad(clips[0], 16000)
    vectors = pool(encoder, [padded, louder])
    assert cosine(vectors[:1], vectors[1:]) > 0.9999


def test_long_audio_is_windowed_and_every_frame_counts(encoder, clips):
    long = np.concatenate([np.resize(clips[0], 30 * 16000), np.resize(clips[3], 8 * 16000)])
    frames = encoder.frames(np.array_split(prepare(long), 2)).layers[-1]
    normal = torch.nn.functional.layer_norm(frames, frames.shape[1:])
    expected = torch.cat([normal.mean(0), normal.std(0, correction=0)]).numpy()
    assert len(frames) > 37 * 50
    assert cosine(pool(encoder, [long])[:, -1], expected[None]) > 0.99999


def test_silence_gives_a_finite_vector(encoder):
    assert np.isfinite(pool(encoder, [np.zeros(320, np.float32), np.ones(16000, np.float32)])).all()


def test_a_cached_model_needs_no_network_and_a_missing_one_says_what_to_download(encoder, monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    assert load_encoder(device="cpu").settings == encoder.settings
    with pytest.raises(InputError, match=r"\.safetensors files from https://huggingface\.co/nobody/nothing"):
        load_encoder("nobody/nothing")


@pytest.mark.parametrize("device", [torch.device("cpu"), torch.device("cpu", 0)])
def test_a_torch_device_is_as_good_as_its_name(encoder, device):
    assert load_encoder(device=device).settings == encoder.settings


def test_an_absent_device_is_named():
    with pytest.raises(InputError, match="cuda:99"):
        load_encoder(device=torch.device("cuda", 99))
