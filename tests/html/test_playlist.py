import base64
import io
from pathlib import Path
from urllib.parse import urljoin

import numpy as np
import pandas as pd
import soundfile

from protovox.audio.clip import RATE, Clip
from protovox.corpus.corpus import Corpus
from protovox.html import playlist
from protovox.html.playlist import Playlist


def entries(clips, folder, embed_audio=False):
    paths = [str(clip.audio) if isinstance(clip.audio, Path) else "memory" for clip in clips]
    corpus, listed = Corpus("set", pd.DataFrame({"path": paths}), tuple(clips)), Playlist(folder, embed_audio)
    for row in range(len(clips)):
        listed.add(corpus, row)
    return listed.entries()


def test_links_are_relative_and_lead_to_the_file(tmp_path):
    names = ["a#b?.wav", "100% 怒り/x.wav", "javascript:alert(1)/x.wav", "../beside/x.wav"]
    files = [(tmp_path / "out" / name).resolve() for name in names]
    for file, entry in zip(files, entries([Clip(file) for file in files], tmp_path / "out"), strict=True):
        assert tmp_path.name not in entry["src"]
        assert urljoin((tmp_path / "out/report.html").as_uri(), entry["src"]) == file.as_uri()


def test_embedded_audio_is_the_clip_itself_until_the_page_is_full(tmp_path, monkeypatch):
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, RATE).astype(np.float32)
    soundfile.write(tmp_path / "long.wav", samples, RATE, "FLOAT")
    monkeypatch.setattr(playlist, "EMBEDDED_BYTES", 30_000)
    clips = [Clip(tmp_path / "long.wav", 0.25, 0.75), Clip(tmp_path / "long.wav"), Clip(samples)]
    segment, linked, left_out = entries(clips, tmp_path, embed_audio=True)
    heard, _ = soundfile.read(io.BytesIO(base64.b64decode(segment["src"].split(",")[1])))
    np.testing.assert_allclose(heard, samples[4000:12000], atol=1e-4)
    assert "start" not in segment
    assert linked["src"] == "./long.wav"
    assert "no room" in left_out["why"]
