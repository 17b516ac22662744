import json
import re
from importlib.resources import files

import numpy as np
import pytest
import soundfile
import torch
from tokenizers import ByteLevelBPETokenizer
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import WhisperConfig, WhisperForConditionalGeneration

from protovox.encoders.pretrained.transcription import Transcriber, without_loop
from protovox.encoders.pretrained.whisper import WhisperEncoder
from protovox.encoders.pretrained.whisper_decoder import WhisperDecoder
from protovox.encoders.pretrained.whisper_vocabulary import Vocabulary
from protovox.errors import InputError

CPU = torch.device("cpu")
END = 256


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A random English-only checkpoint in the layout of large-v3-turbo, with the older tokenizer files."""
    folder = tmp_path_factory.mktemp("whisper")
    torch.manual_seed(0)
    size = {"d_model": 32, "encoder_attention_heads": 2, "decoder_attention_heads": 2, "num_mel_bins": 128}
    special = {"pad_token_id": END, "bos_token_id": END, "eos_token_id": END, "decoder_start_token_id": 257}
    config = WhisperConfig(
        encoder_layers=3, decoder_layers=2, vocab_size=260, init_std=0.3, **size, **special
    )
    model = WhisperForConditionalGeneration(config).eval()
    model.save_pretrained(folder)
    (folder / "generation_config.json").write_text(json.dumps({"no_timestamps_token_id": 259, **special}))
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(["a"], show_progress=False)
    tokenizer.save_model(str(folder))
    return str(folder), model


@torch.inference_mode()
def test_packed_steps_give_the_logits_of_transformers(small):
    folder, stock = small
    decoder = WhisperDecoder(folder, CPU, None)
    frames, tokens = [torch.randn(40, 32), torch.randn(7, 32)], [[257, 259, 5, 6, 7], [257, 259, 9, 8, 7, 6]]
    first = decoder.advance([decoder.start(x, torch.zeros(len(x))) for x in frames], [[257, 259, 1], [257]])
    second = decoder.advance([first[0].context.until(2), first[1].context], [tokens[0][2:], tokens[1][1:]])
    for x, ids, step in zip(frames, tokens, second, strict=True):
        encoded = (stock.model.encoder.layer_norm(x)[None],)
        expected = stock(encoder_outputs=encoded, decoder_input_ids=torch.tensor([ids])).logits[0]
        torch.testing.assert_close(step.logits, expected[-len(step.logits) :], atol=2e-3, rtol=1e-3)


def test_a_decoder_that_never_stops_is_stopped(small):
    transcriber = Transcriber(WhisperEncoder(small[0], CPU, [1, 3]), Vocabulary(small[0]))
    noise = np.random.default_rng(0).normal(0, 0.1, 16000).astype(np.float32)
    (found,) = transcriber.transcribe([noise], "en", [[]])
    assert not found.ended and 0 < len(found.tokens) <= 26
    assert (np.diff(found.starts()) > 0).all()


def test_a_deep_model_gets_the_whole_padding(small, monkeypatch):
    monkeypatch.setattr("protovox.encoders.pretrained.transcription._DEEPEST_UNPADDED", 2)
    transcriber = Transcriber(WhisperEncoder(small[0], CPU, [1, 3]), Vocabulary(small[0]))
    (found,) = transcriber.transcribe([np.ones(16000, np.float32)], "en", [[]])
    assert (len(found.context.log_weights), len(found.frames)) == (1500, 50)


def test_a_loop_is_cut_back_to_one_turn():
    assert without_loop([9, 8, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1]) == [9, 8, 1, 2, 3]
    assert without_loop([9, 1, 2, 1, 2]) == [9, 1, 2, 1, 2]


def test_an_english_only_model_refuses_other_languages(small):
    vocabulary = Vocabulary(small[0])
    assert vocabulary.prompt(vocabulary.language_code("en-GB")) == [257, 259]
    assert vocabulary.decode(vocabulary.encode(" café")) == " café"
    with pytest.raises(InputError, match="only English"):
        vocabulary.language_code("de")


def test_no_draft_changes_the_transcript(data):
    model = "openai/whisper-base"
    transcriber = Transcriber(WhisperEncoder(model, CPU, [3, 6]), Vocabulary(model))
    samples = soundfile.read(data / "excerpts/LJ/LJ-48.flac", dtype="float32")[0]
    texts = ["", " The Russians had been taken by surprise.", " The Prussians had not been taken by storm."]
    found = transcriber.transcribe([samples] * 3, "en", [transcriber.vocabulary.encode(x) for x in texts])
    assert [transcriber.vocabulary.decode(each.tokens) for each in found] == [texts[1]] * 3


class Operators(TorchDispatchMode):
    """Records the operators that run, and the types that they return."""

    def __init__(self):
        super().__init__()
        self.names, self.dtypes = set(), set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        self.names.add(operator.name().removeprefix("aten::"))
        self.dtypes.add(getattr(result, "dtype", None))
        return result


def test_transcription_needs_nothing_that_mps_lacks(small, monkeypatch):
    monkeypatch.setattr("protovox.encoders.dense.has_onednn_linear", lambda: False)
    transcriber = Transcriber(WhisperEncoder(small[0], CPU, [1, 3], torch.float32), Vocabulary(small[0]))
    noise = np.random.default_rng(0).normal(0, 0.1, 4000).astype(np.float32)
    with Operators() as used:
        (found,) = transcriber.transcribe([noise], "en", [[5, 6]])
        transcriber.log_ratios("en", [(found, [5, 6], [7])])
    table = (files("torchgen") / "packaged/ATen/native/native_functions.yaml").read_text()
    entries = {entry.partition("(")[0]: entry for entry in table.split("\n- func: ")[1:]}

    def runs_on_mps(name):
        entry = re.sub(r"#.*", "", entries[name])
        if delegate := re.search(r"structured_delegate: (\S+)", entry):
            return runs_on_mps(delegate[1]) or bool(re.search(r"\bMPS\b", entry))
        return "dispatch:" not in entry or bool(re.search(r"\bMPS\b|Composite", entry))

    assert len(used.names) > 20 and torch.float64 not in used.dtypes
    assert [name for name in used.names if not runs_on_mps(name)] == []
    assert not runs_on_mps("mkldnn_linear")
