"""Transcription against its peers.

    python benchmarks/words.py accuracy             WER on `excerpts`, against stock Whisper and jiwer
    python benchmarks/words.py speed --piper VOICE  a whole cold `protovox evaluate`, against faster-whisper

Stock Whisper is `transformers`' `generate` in fp32, with each clip padded to 30 s, and its own normaliser.

`speed` needs `pip install faster-whisper`. The real corpus is the `LJ` reader of `excerpts`, and the set is a
folder of Piper's readings (see broken_clips.py), or else the `WS` reader. faster-whisper (base, int8, greedy,
no timestamps, English given, all cores) only transcribes the same clips. Both are timed from start-up to
exit, and they take turns, so that a machine's changing load meets both.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
from timing import in_new_process, timed_command, timed_python
from tiny import DATA, sized

TINY_RUNS = ["accuracy", "speed --rounds 1"]
MODEL = "openai/whisper-base"
PEER = """
import os
from faster_whisper import WhisperModel
model = WhisperModel("peer", device="cpu", compute_type="int8", cpu_threads=len(os.sched_getaffinity(0)))
for path in open("paths.txt").read().splitlines():
    segments, _ = model.transcribe(path, language="en", beam_size=1, temperature=0, without_timestamps=True)
    print("".join(segment.text for segment in segments))
"""


def rows_of(folder):
    rows = pd.read_csv(folder / "metadata.csv", dtype=str)
    return rows.assign(path=[str((folder / path).resolve()) for path in rows.path])


def stock_transcripts(paths):
    import soundfile
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    model = WhisperForConditionalGeneration.from_pretrained(MODEL).float().eval()
    processor, transcripts = WhisperProcessor.from_pretrained(MODEL), []
    for first in range(0, len(paths), 10):
        audio = [soundfile.read(path)[0] for path in paths[first : first + 10]]
        features = processor(audio, sampling_rate=16000, return_tensors="pt").input_features
        tokens = model.generate(features, language="en", task="transcribe")
        transcripts += processor.batch_decode(tokens, skip_special_tokens=True)
    return transcripts, processor.tokenizer.normalize


def accuracy():
    import jiwer

    from protovox.corpus.load import load_corpus
    from protovox.evaluation.clips.recogniser import SpeechRecogniser
    from protovox.evaluation.clips.words import error_rates, measure_words

    rows = rows_of(DATA / "excerpts")[: sized(None, 1)]
    words = measure_words(load_corpus(rows, labelled=False), SpeechRecogniser(MODEL), "en")
    stock, normalise = stock_transcripts(list(rows.path))
    ours = [each.transcript for each in words if each]
    asked, ours, stock = ([normalise(text).strip() for text in texts] for texts in (rows.text, ours, stock))
    print("| Transcripts | Scored by | WER | CER |\n" + "|---" * 4 + "|")
    print("| Protovox | Protovox | {:.4f} | {:.4f} |".format(*error_rates(words)))
    for name, heard in (("Protovox", ours), ("stock Whisper", stock)):
        print(f"| {name} | jiwer | {jiwer.wer(asked, heard):.4f} | {jiwer.cer(asked, heard):.4f} |")
    print(f"\n{sum(map(str.__eq__, ours, stock))} of {len(rows)} normalised transcripts are the same.")


def convert(folder):
    """The same weights in faster-whisper's format."""
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(MODEL, copy_files=["tokenizer.json"]).convert(str(folder), quantization="int8")


def speed(piper, rounds, options):
    rows = rows_of(DATA / "excerpts")
    real, new = rows[rows.speaker == "LJ"], rows_of(piper) if piper else rows[rows.speaker == "WS"]
    real, new = real[: sized(None, 4)], new[: sized(None, 4)]
    paths, command = [*real.path, *new.path], ["evaluate", "real.csv", "new.csv", "--out", "report", *options]
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(convert, Path(folder, "peer"))
        real.to_csv(Path(folder, "real.csv"), index=False)
        new.to_csv(Path(folder, "new.csv"), index=False)
        Path(folder, "paths.txt").write_text("\n".join(paths))
        results = []
        for number in range(rounds):
            (cold, peak), (warm, _) = (timed_command(command, folder, f"cache-{number}") for _ in range(2))
            peer = timed_python(["-c", PEER], folder)[0]
            results.append((peer, cold, peer / cold, peak, warm))
    peer, cold, ratio, peak, warm = map(median, zip(*results, strict=True))
    print(f"faster-whisper alone  {peer:6.1f} s   {peer / len(paths):.2f} s a clip, {len(paths)} clips")
    print(f"evaluate, empty cache {cold:6.1f} s   {ratio:.2f} times as fast, peak {peak:.2f} GB")
    print(f"evaluate, again       {warm:6.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["accuracy", "speed"])
    parser.add_argument("--piper", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip", help="passed on to evaluate")
    arguments = parser.parse_args()
    if arguments.part == "accuracy":
        accuracy()
    else:
        speed(arguments.piper, arguments.rounds, ["--skip", arguments.skip] if arguments.skip else [])
