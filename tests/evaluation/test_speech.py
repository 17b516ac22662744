"""Words, voices and broken clips in a whole evaluation, with and without labels."""

import json

import jiwer
import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import stats

import protovox
from protovox import InputError
from protovox.evaluation.clips.alignment import normalise
from protovox.evaluation.fault_rates import excess_strength


def read(rows):
    return [soundfile.read(path, dtype="float32")[0] for path in rows.path]


def in_memory(rows, audio, rate=16000):
    return rows.drop(columns="path").assign(audio=audio, rate=rate)


def codes(result):
    return [finding.code for finding in result.findings]


@pytest.fixture(scope="module")
def readers(table):
    """The shortest sentences of three readers: LJ's, and another's readings of the same ones."""
    rows = table("excerpts").loc[lambda rows: ~rows.text.str.contains("[“(]")]  # some readers say "quote"
    shortest = rows.text.drop_duplicates().sort_values(key=lambda texts: texts.str.len())[:20]
    rows = rows[rows.text.isin(shortest)].sort_values("text")
    other = min(set(rows.speaker) - {"LJ"})
    return rows[rows.speaker == "LJ"], rows[rows.speaker == other]


@pytest.fixture(scope="module")
def one_voice(readers, tmp_path_factory):
    """An LJSpeech folder, judged against plain folders of audio with a text file beside each clip."""
    (own, other), folder = readers, tmp_path_factory.mktemp("tts")
    real, new = own[:12], own[12:]
    (folder / "LJSpeech/wavs").mkdir(parents=True)
    for number, samples in enumerate(read(real), 1):
        soundfile.write(folder / f"LJSpeech/wavs/LJ001-{number:04}.wav", samples, 16000)
    lines = [f"LJ001-{number:04}|{text}|{text}\n" for number, text in enumerate(real.text, 1)]
    (folder / "LJSpeech/metadata.csv").write_text("".join(lines))
    sets = {"halves": [x[: len(x) // 2] for x in read(new)], "stranger": read(other[12:]), "good": read(new)}
    for name, clips in sets.items():
        (folder / name).mkdir()
        for number, (samples, text) in enumerate(zip(clips, new.text, strict=True)):
            soundfile.write(folder / name / f"{number}.wav", samples, 16000)
            (folder / name / f"{number}.txt").write_text(text)
    result = protovox.evaluate(folder / "LJSpeech", [folder / name for name in sets], out=folder / "report")
    return result, {each.name: each for each in result.candidates}, folder


def test_one_command_without_labels_ranks_the_sets_and_names_each_fault(one_voice):
    result, sets, _ = one_voice
    assert result.ranking[0] == "good"
    assert (codes(sets["good"]), sets["good"].faults.clips) == ([], 0)
    assert "broken" in codes(sets["halves"])
    assert "cropped" not in " ".join(sets["halves"].notes)
    assert result.clips.faults[result.clips.set == "halves"].str.contains("cut_off").mean() > 0.8
    assert codes(sets["stranger"]) == ["wrong_voice"]
    assert sets["stranger"].voice.similarity.high < sets["good"].voice.similarity.low


def test_the_files_hold_the_new_scores_and_say_what_labels_would_add(one_voice):
    report = json.loads((one_voice[2] / "report/report.json").read_bytes())
    good = report["candidates"][-1]
    assert good["words"]["wer"]["value"] < 0.15 > good["words"]["real_wer"]["value"]
    assert good["voice"]["similarity"]["value"] == pytest.approx(
        good["voice"]["real_similarity"]["value"], abs=0.1
    )
    assert (good["similarity"], good["plausibility"], report["classes"]) == (None, None, [])
    assert "label column" in good["similarity_reason"]
    clips = pd.read_csv(one_voice[2] / "report/clips.csv")
    assert clips[["transcript", "wer", "speaker_similarity"]].notna().all(axis=None)


def test_a_sets_wer_is_jiwers_on_the_normalised_texts(one_voice):
    rows = one_voice[0].clips.query("set == 'halves'")
    texts, heard = (
        [" ".join(normalise(each, "en")) for each in rows[name]] for name in ("text", "transcript")
    )
    assert one_voice[1]["halves"].words.wer.value == pytest.approx(jiwer.wer(texts, heard))


def test_sets_that_read_the_same_sentences_are_compared_by_a_paired_t_test(one_voice):
    result = one_voice[0]
    pairs = [each for each in result.comparisons if each.measure == "voice"]
    scores = result.clips.pivot_table("speaker_similarity", "text", "set")
    tests = [stats.ttest_rel(scores[each.first], scores[each.second], nan_policy="omit") for each in pairs]
    assert {each.paired_by for each in result.comparisons} == {"sentence"}
    for pair, test in zip(pairs, tests, strict=True):
        assert (pair.difference.low, pair.difference.high) == pytest.approx(tuple(test.confidence_interval()))
    smallest = int(np.argmin([test.pvalue for test in tests]))
    assert pairs[smallest].p_value == pytest.approx(3 * tests[smallest].pvalue)


def test_select_drops_faulty_clips_and_noise_against_one_speaker(one_voice, readers):
    new = readers[0][12:]
    audio = read(new)
    audio[0], audio[1] = audio[0][: len(audio[0]) // 2], np.random.default_rng(0).normal(0, 0.1, 48000)
    chosen = protovox.select(one_voice[2] / "LJSpeech", in_memory(new, audio))
    assert chosen.dropped.reason.tolist() == ["cut_off", "not_speech"]
    assert "Kept 6 of 8" in repr(chosen)


def test_the_metric_scores_texts_without_labels(one_voice, readers):
    metric, new = protovox.SpeechMetric(one_voice[2] / "LJSpeech"), readers[0][12:]
    found = metric(read(new), rate=16000, texts=list(new.text))
    assert found.scores["wer"] == pytest.approx(one_voice[1]["good"].words.wer.value, abs=0.02)
    assert np.isnan(found.scores["f1"])


def test_what_is_skipped_is_not_loaded_and_a_wrong_option_is_refused_first(readers, monkeypatch):
    monkeypatch.setattr("protovox.evaluation.review.measure_words", lambda *_: pytest.fail("transcribed"))
    found = protovox.evaluate(readers[0][:12], readers[1][12:], skip="words, voices").candidates[0]
    assert (found.words, found.voice) == (None, None)
    for option in ({"skip": ["word"]}, {"language": "klingon"}):
        with pytest.raises(InputError, match=r"word|klingon"):
            protovox.evaluate(readers[0], readers[1], **option)


@pytest.mark.parametrize(
    ("corpus", "real", "new", "clips", "silent"),
    [("fsdd", "george jackson", "theo", 50, 20), ("emodb", "03 08 09", "10 11 12 13 14", 150, 15)],
)
def test_a_minority_of_silent_or_noise_clips_is_found(table, corpus, real, new, clips, silent):
    rows, rng = table(corpus, new).sample(clips, random_state=0), np.random.default_rng(0)
    audio = read(rows)
    audio[:silent] = [rng.normal(0, 0.1 * (n % 2), len(x)) for n, x in enumerate(audio[:silent])]
    rate = soundfile.info(rows.path.iloc[0]).samplerate
    result = protovox.evaluate(
        *(each.drop(columns="label") for each in (table(corpus, real)[:150], in_memory(rows, audio, rate)))
    )
    assert "broken" in codes(result.candidates[0])
    found = result.clips.faults[result.clips.role == "candidate"].str.contains("silent|not_speech")
    assert found.tolist() == [True] * silent + [False] * (clips - silent)


def test_strangers_under_the_real_speakers_names_do_not_move_the_baseline(table):
    real, strangers = table("ravdess", "01 02 03 04"), table("ravdess", "05 06 07 08")[::2]
    renamed = strangers.assign(speaker=strangers.speaker.map(lambda name: f"{int(name) - 4:02}"))
    honest, named = protovox.evaluate(real, [strangers, renamed], skip="realism,prosody").candidates
    assert named.similarity.real_f1 == honest.similarity.real_f1
    assert (codes(honest), codes(named)) == ([], ["wrong_voice"])


def test_speakers_as_classes_follow_the_voice_and_not_the_sentence(table):
    """Each real speaker has sentences of their own, and the candidates swap them."""
    rows = table("emodb", "08 09 13").drop(columns="label")
    sentence = pd.factorize(rows.path.str[-9:-6], sort=True)[0] % 3
    own = sentence == pd.factorize(rows.speaker)[0]
    found = protovox.evaluate(rows[own], rows[~own], label="speaker", skip="realism,prosody").candidates[0]
    assert found.similarity.f1.value > 0.8  # following the sentences gives 0


def test_a_third_of_the_labels_shuffled_is_found_and_their_clips_are_named(table):
    real, new, rng = table("emodb", "03 08 09"), table("emodb", "12 14 15"), np.random.default_rng(0)
    labels = np.where(rng.random(len(new)) < 0.3, rng.permutation(new.label), new.label)
    (finding,) = (
        protovox.evaluate(real, new.assign(label=labels), skip="realism,prosody").candidates[0].findings
    )
    assert finding.code == "off_label"
    assert np.isin(finding.clips[:10], new.path[labels != new.label]).mean() >= 0.9


@pytest.mark.parametrize("change", ["speed=1.03", "pitch=1"])
def test_slightly_faster_or_higher_copies_are_not_new(table, change):
    real = table("emodb", "03 08").drop(columns="label")
    copies = protovox.augment_corpus(real[::6], change)
    result = protovox.evaluate(real, copies, skip="realism,prosody")
    assert "copied" in codes(result.candidates[0])
    assert (result.clips.copy_of[len(real) :] == copies.table.source.to_numpy()).mean() >= 0.9


def test_groups_of_like_voices_are_not_called_speakers(table):
    real = table("emodb", "03 08 09").drop(columns=["speaker", "label"])
    result = protovox.evaluate(real, table("emodb", "12")[:8], skip="realism,prosody")
    assert result.real.speakers is None
    assert "speaker" not in repr(result).splitlines()[0] + result.candidates[0].yardstick_description[:40]


@pytest.mark.parametrize("seed", range(5))
def test_the_chance_of_so_many_faults_is_beta_binomial(seed):
    rng = np.random.default_rng(seed)
    real, count = rng.random(150) < 0.03, int(rng.integers(40, 400))
    faulty, share = count // 5, (real.sum() + 1) / 200
    chance = stats.betabinom.pmf(range(faulty, count + 1), count, 200 * share, 200 * (1 - share)).sum()
    strength = excess_strength(faulty, count, real, np.full(150, "one"), None, 0.02)
    assert strength == pytest.approx(stats.norm.ppf(max(chance, 1e-12)) / stats.norm.ppf(0.005), rel=1e-4)


def test_one_speakers_takes_of_one_text_are_not_a_fault_of_the_set(table):
    """In all four takes of one sentence, ESD's speaker 0019 is heard to skip a word."""
    rows = table("esd").query("system == 'real'")[["path", "speaker", "text"]]
    new = rows[rows.speaker.isin(["0012", "0017", "0019"])]
    real = rows[rows.speaker.isin(["0011", "0014", "0016", "0020"])]
    renamed = new.assign(speaker=[f"voice {n}" for n in range(len(new))])
    result = protovox.evaluate(real, {"one": new, "many": renamed}, skip="realism,prosody,voices")
    assert ["wrong_words" in codes(each) for each in result.candidates] == [False, True]
