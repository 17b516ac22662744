"""Chained and truncated containers, written by FFmpeg's libraries and by libsndfile."""

import io

import av
import numpy as np
import pytest
import soundfile

from protovox.audio.clip import RATE, Clip
from protovox.audio.decode import decode
from protovox.audio.framing import ogg_links
from protovox.errors import InputError


def noise(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, round(seconds * RATE)).astype("f4")


def by_ffmpeg(tmp_path, samples, kind, codec="libopus", **options):
    frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
    frame.sample_rate, frame.pts = RATE, 0
    with av.open(str(tmp_path / "made"), "w", format=kind, options=options) as file:
        track = file.add_stream(codec, RATE, layout="mono")
        file.mux([*track.encode(frame), *track.encode(None)])
    return (tmp_path / "made").read_bytes()


def by_libsndfile(samples, subtype="VORBIS", rate=RATE):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format="OGG")
    return file.getvalue()


def samples_of(content, *times):
    return decode(Clip(content, *times)).samples


def without_last_page(ogg):
    return ogg[: ogg.rindex(b"OggS")]


def like_a_browser(webm):
    """MediaRecorder states the length of neither the segment nor its clusters."""
    head, *clusters = webm.split(marker := b"\x1f\x43\xb6\x75")
    unknown = [b"\x01" + b"\xff" * 7 + cluster[9 - cluster[0].bit_length() :] for cluster in clusters]
    return marker.join([head, *unknown])


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder, samples = tmp_path_factory.mktemp("containers"), noise(3)
    live = by_ffmpeg(folder, samples, "webm", live="1", cluster_time_limit="500")
    return {
        "vorbis": by_libsndfile(samples),
        "opus by libsndfile": by_libsndfile(samples, "OPUS"),
        "opus": by_ffmpeg(folder, samples, "opus"),
        "flac in ogg": by_ffmpeg(folder, samples, "ogg", "flac"),
        "webm": by_ffmpeg(folder, samples, "webm"),
        "webm to a pipe": live,
        "webm of a browser": like_a_browser(live),
        "m4a": by_ffmpeg(folder, samples, "mp4", "aac", movflags="faststart"),
        **{kind: by_ffmpeg(folder, samples, kind, "pcm_mulaw") for kind in ("caf", "au", "w64")},
    }


def test_whole_files_are_read_also_with_a_tag_at_the_end(whole):
    for form, content in whole.items():
        assert len(samples_of(content)) == pytest.approx(3 * RATE, abs=400), form
    for form in ("vorbis", "opus", "webm", "m4a"):
        assert len(samples_of(whole[form] + b"TAG".ljust(128))) == len(samples_of(whole[form])), form


def test_a_file_that_is_cut_short_is_refused(whole):
    for form, content in whole.items():
        for share in (0.55, 0.8, 0.97):
            with pytest.raises(InputError, match="cut short"):
                pytest.fail(f"{form} gave {len(samples_of(content[: int(share * len(content))]))} samples")


def test_only_a_writer_that_flags_the_last_page_is_held_to_it(whole):
    for form in ("vorbis", "opus"):
        with pytest.raises(InputError, match="cut short"):
            samples_of(without_last_page(whole[form]))
    android = without_last_page(whole["opus"]).replace(b"Lavf", b"Andr")
    assert ogg_links(io.BytesIO(android), android[:4096], len(android)) == [(0, len(android))]


def test_chained_ogg_is_read_to_its_end(tmp_path):
    vorbis = [by_libsndfile(noise(seconds, seed)) for seed, seconds in enumerate((1.0, 0.4, 0.7))]
    opus = [by_ffmpeg(tmp_path, noise(0.5), "opus")] * 2  # even the serial numbers are the same
    for links in (vorbis, opus):
        (tmp_path / "chain.ogg").write_bytes(b"".join(links))
        expected = np.concatenate([samples_of(link) for link in links])
        np.testing.assert_array_equal(samples_of(tmp_path / "chain.ogg"), expected)
        np.testing.assert_array_equal(samples_of(tmp_path / "chain.ogg", 0.25, 1.0), expected[4000:16000])


def test_a_chain_with_a_broken_or_unlike_link_is_refused(whole):
    first = whole["vorbis"]
    for content, reason in [
        (first + first[:-900], "cut short"),
        (first[:-900] + first, "damaged"),
        (first + by_libsndfile(noise(1), rate=8000), "change midway"),
    ]:
        with pytest.raises(InputError, match=reason):
            samples_of(content)
