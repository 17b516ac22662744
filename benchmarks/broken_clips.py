"""How many broken clips are flagged, and how many sound ones.

    python benchmarks/broken_clips.py planted --piper FOLDER   faults planted in the audio of sentences
    python benchmarks/broken_clips.py real                     held-out real speakers
    python benchmarks/broken_clips.py signal                   faults planted in clips without text
    python benchmarks/broken_clips.py generators               the systems of `matcha`, `esd` and `sc09`

FOLDER holds Piper's readings of `excerpts`, a folder for each voice. If it is missing, they are made, which
needs `pip install piper-tts`. The rules were fixed on the data that `--tuning` selects: every other sentence
in two voices, and every other speaker of the other corpora. Without it, only the rest is used.
docs/words.md says which floors were raised after that.
"""

import argparse
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import torch
from tiny import DATA, sized

from protovox.audio.clip import RATE, Clip
from protovox.audio.signal import measure_signal
from protovox.corpus.load import load_corpus
from protovox.encoders.cache import EmbeddingCache
from protovox.evaluation.clips.faults import find_faults, fit_limits, held_out_faults
from protovox.evaluation.clips.recogniser import SpeechRecogniser
from protovox.evaluation.clips.words import error_rates, measure_words, recogniser_failure
from protovox.storage.atomic import atomic_folder

TINY_RUNS = ["planted", "real", "signal", "generators"]
TUNING_VOICES, REPORTED_VOICES = (
    ["HS", "en_US-john-medium"],
    ["LJ", "WS", "en_US-ljspeech-medium", "en_GB-cori-high"],
)
CODES = {  # what is planted, and the code that names it
    "skipped word": "skipped_words",
    "added word": "added_words",
    "replaced word": "replaced_words",
    "repeated word": "repeated_words",
    "repeated 0.8 s": "repeated_words",
    "cut off": "cut_off",
    "long gap": "long_gap",
    "trailing noise": "trailing_sound",
    "trailing babble": "trailing_sound",
    "silent": "silent",
    "noise": "not_speech",
    "skipped short word": "skipped_words",
}
APART = "skipped short word"  # of at most 3 letters. It is left out of the total
WITHOUT_TEXT = ["silent", "noise", "cut in half", "long gap", "trailing noise"]
ALIGNER = "facebook/wav2vec2-base-960h"
RECOGNISER = SpeechRecogniser()


def read(folder, **wanted):
    corpus = load_corpus(folder, labelled=False)
    keep = np.ones(len(corpus), bool)
    for column, values in wanted.items():
        keep &= np.isin(corpus.column(column), values)
    return corpus.take(np.flatnonzero(keep))


def half(corpus, tuning):
    """Every other clip."""
    return corpus.take(np.arange(not tuning, len(corpus), 2)[: sized(None, 2)])


def audio(corpus):
    return [samples for _, samples in sorted(corpus.waveforms(), key=lambda pair: pair[0])]


def measure(corpus, with_text=True):
    words = measure_words(corpus, RECOGNISER, "en") if with_text and corpus.distinct("text") else None
    return [measure_signal(samples) for samples in audio(corpus)], words


def with_audio(corpus, clips):
    return replace(corpus, clips=tuple(Clip(samples.astype(np.float32)) for samples in clips))


@cache
def aligner():
    from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

    return Wav2Vec2Processor.from_pretrained(ALIGNER), Wav2Vec2ForCTC.from_pretrained(ALIGNER).eval()


def word_edges(samples):
    """A row for each inner word: its letters, its first sample and its last.

    The words are found by wav2vec 2.0, which has no part in the judging. An edge is the quietest place within
    30 ms of halfway between two words.
    """
    with closing(EmbeddingCache({"word edges": ALIGNER})) as stored:
        if (table := stored.get(stored.key(samples))) is None:
            processor, model = aligner()
            with torch.inference_mode():
                logits = model(**processor(samples, sampling_rate=RATE, return_tensors="pt")).logits[0]
            words = processor.decode(logits.argmax(1), output_word_offsets=True).word_offsets
            halfway = np.array([160 * (a["end_offset"] + b["start_offset"]) for a, b in pairwise(words)])
            power = np.convolve(samples**2, np.ones(160), "same")
            edges = [near[power[near].argmin()] for near in halfway[:, None] + np.arange(-480, 480)]
            table = np.c_[[len(word["word"]) for word in words[1:-1]], edges[:-1], edges[1:]].astype(
                np.float32
            )
            stored.put({stored.key(samples): table})
    return table.reshape(-1, 3).astype(int)


def noise(rng, length, level):
    """White or pink."""
    spectrum = np.fft.rfft(rng.normal(size=length))
    samples = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** rng.choice([0, 0.5]), length)
    return samples * level / samples.std()


def plant(kind, x, rng, words=None, other_word=None):
    """Plants one fault. `words` is from `word_edges`, and `other_word` is from another sentence."""
    if kind in ("silent", "noise"):
        return noise(rng, len(x), x.std() if kind == "noise" else rng.choice([0, 1e-4]))
    if kind.startswith("cut"):
        return x[: int(len(x) * (rng.uniform(0.4, 0.85) if kind == "cut off" else 0.5))]
    if kind == "trailing noise":
        return np.r_[x, noise(rng, int(1.5 * RATE), 0.3 * x.std())]
    if kind == "trailing babble":  # the clip's own speech, backwards
        return np.r_[x, x[len(x) // 4 :][: int(1.5 * RATE)][::-1]]
    if kind == "repeated 0.8 s":
        end = int(rng.uniform(0.4, 0.8) * len(x))
        return np.r_[x[:end], x[max(0, end - int(0.8 * RATE)) :]]
    start, end = (len(x) // 2,) * 2 if words is None else pick(words, rng, short=kind == APART)
    if kind == "long gap":
        return np.r_[x[:start], noise(rng, 2 * RATE, 0.003 * x.std()), x[start:]]
    middle = {
        "added word": [other_word, x[start:end]],
        "replaced word": [other_word],
        "repeated word": [x[start:end]] * 2,
    }
    return np.concatenate([x[:start], *middle.get(kind, []), x[end:]])


def pick(words, rng, short=False):
    fitting = words[(words[:, 0] <= 3) == short]
    return rng.choice(fitting if len(fitting) else words)[1:]


def share(faults):
    return f"{np.mean([bool(each) for each in faults]):.3f}"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def tally(faults):
    counts = Counter(code for each in faults for code in {fault.code for fault in each})
    return ", ".join(f"{code} {count}" for code, count in counts.most_common())


def speak(folder):
    """Piper's readings of the sentences of `excerpts`."""
    from piper_digits import VOICES, load_voice

    for name in VOICES:
        voice, place = load_voice(name), folder / name.replace("/", "-")
        place.mkdir()
        rows = read(DATA / "excerpts", speaker="LJ").table[["text"]].assign(speaker=name.split("/")[1])
        rows["path"] = [f"{number:02}.wav" for number in range(len(rows))]
        for path, text in zip(rows.path, rows.text, strict=True):
            samples = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
            soundfile.write(place / path, 0.5 * samples, voice.config.sample_rate)
        rows.to_csv(place / "metadata.csv", index=False)


def planted_sets(voice, piper, tuning):
    """Yields each kind of fault, and half of the voice's sentences with it."""
    sound = half(read(piper / voice) if "-" in voice else read(DATA / "excerpts", speaker=voice), tuning)
    clips = audio(sound)
    tables = [sized(word_edges, lambda _: np.array([[5, 8000, 14000]]))(samples) for samples in clips]
    yield "sound", sound
    for seed, kind in enumerate(sized(CODES, ["replaced word"])):
        rng = np.random.default_rng([seed, *voice.encode()])
        others = [clips[n - 1][slice(*pick(tables[n - 1], rng))] for n in range(len(clips))]
        broken = [plant(kind, x, rng, *more) for x, *more in zip(clips, tables, others, strict=True)]
        yield kind, half(with_audio(sound, broken), (seed + sum(voice.encode())) % 2)


def planted(piper, tuning, crossed):
    """Each voice is judged by limits from the other real readers, on the sentences that are not judged."""
    if piper and not piper.exists():
        with atomic_folder(piper) as stage:
            speak(stage)
    results: dict[str, dict[bool, list]] = {}
    for voice in (TUNING_VOICES if tuning else REPORTED_VOICES)[: sized(None, 1)]:
        if "-" in voice and not piper:
            continue
        readers = [reader for reader in ("HS", "LJ", "WS") if reader != voice]
        limits = fit_limits(*measure(half(read(DATA / "excerpts", speaker=readers), not crossed)))
        for kind, corpus in planted_sets(voice, piper, tuning != crossed):
            signals, words = measure(corpus)
            results.setdefault(kind, {}).setdefault("-" in voice, []).extend(
                find_faults(signals, words, limits)
            )
    results["all broken"] = {
        synthetic: [
            each for kind in results if kind not in ("sound", APART) for each in results[kind][synthetic]
        ]
        for synthetic in results["sound"]
    }
    print("| Clips | Count | Flagged | Readers | Piper | With the right code | Codes |\n" + "|---" * 7 + "|")
    for kind, sides in results.items():
        both = [each for side in sides.values() for each in side]
        named = share([[f for f in each if f.code == CODES[kind]] for each in both]) if kind in CODES else ""
        apart = [share(sides[side]) if side in sides else "" for side in (False, True)]
        row(kind, len(both), share(both), *apart, named, tally(both))


def real_corpora(tuning):
    for name in sized(("excerpts", "speechocean", "esd", "emodb", "ravdess", "fsdd", "als"), ("esd", "fsdd")):
        corpus = read(DATA / name, **({"system": "real"} if name == "esd" else {}))
        corpus = corpus.take(np.linspace(0, len(corpus) - 1, sized(len(corpus), 4)).astype(int))
        speakers = corpus.distinct("speaker")
        judged = np.isin(corpus.column("speaker"), speakers[not tuning :: 2])
        if name == "excerpts":
            judged = (np.arange(len(corpus)) % 2 != tuning) & ((corpus.column("speaker") == "HS") == tuning)
        yield name, corpus, np.flatnonzero(judged)


def real(tuning):
    print("| Corpus | Clips | WER | Flagged | Worst speaker | Codes |\n" + "|---" * 6 + "|")
    for name, corpus, judged in real_corpora(tuning):
        signals, words = measure(corpus)
        wer = f"{error_rates([words[n] for n in judged])[0]:.3f}" if words else ""
        if words and recogniser_failure(words, RECOGNISER.model, "en"):
            words, wer = None, f"{wer} (undecided)"
        speakers = corpus.column("speaker")
        faults = [held for n, held in enumerate(held_out_faults(signals, words, speakers)) if n in judged]
        by_speaker = pd.Series(map(bool, faults)).groupby(speakers[judged]).agg(["mean", "sum", "size"])
        worst = "{1:.0f} of {2:.0f}".format(*by_speaker.sort_values("mean").iloc[-1]) if faults else ""
        row(name, len(faults), wer, share(faults), worst, tally(faults))


def signal(tuning):
    """Up to 150 clips of half the speakers are broken, and judged by limits from the others, without text."""
    print("| Corpus | sound | " + " | ".join(WITHOUT_TEXT) + " |\n" + "|---" * 7 + "|")
    for name, corpus, judged in real_corpora(tuning):
        others = ~np.isin(corpus.column("speaker"), corpus.column("speaker")[judged])
        limits = fit_limits(*measure(corpus.take(np.flatnonzero(others)), with_text=False))
        rng = np.random.default_rng(0)
        clips = audio(corpus.take(rng.permutation(judged)[:150]))
        sets = [clips, *([plant(kind, x, rng).astype(np.float32) for x in clips] for kind in WITHOUT_TEXT)]
        shares = [share(find_faults([measure_signal(x) for x in each], None, limits)) for each in sets]
        row(name, *shares)


def generators():
    print("| System | Clips | WER | Flagged | Codes |\n" + "|---" * 5 + "|")
    pairs = {
        "sc09": read(DATA / "sc09", system=["real-a", "real-b"]),
        "matcha": read(DATA / "excerpts", speaker="LJ"),
        "esd": read(DATA / "esd", system="real"),
    }
    for name, corpus in list(pairs.items())[: sized(None, 1)]:
        limits = fit_limits(*measure(corpus))
        for system in read(DATA / name).distinct("system"):
            if not system.startswith("real"):
                signals, words = measure(read(DATA / name, system=system))
                faults, wer = (
                    find_faults(signals, words, limits),
                    f"{error_rates(words)[0]:.3f}" if words else "",
                )
                row(f"{name}: {system}", len(faults), wer, share(faults), tally(faults))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=TINY_RUNS)
    parser.add_argument("--piper", type=Path)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--crossed", action="store_true", help="plant in the voices' other sentences")
    arguments = parser.parse_args()
    if arguments.part == "planted":
        planted(arguments.piper, arguments.tuning, arguments.crossed)
    elif arguments.part == "generators":
        generators()
    else:
        (real if arguments.part == "real" else signal)(arguments.tuning)
