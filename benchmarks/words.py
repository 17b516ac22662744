"""Transcription against its peers.

    python benchmarks/words.py accuracy             WER on `excerpts`, against stock Whisper and jiwer
    python benchmarks/words.py speed --piper VOICE  a whole cold `protovox evaluate`, against faster-whisper

Stock Whisper is `transformers`' `generate` in fp32, with each clip padded to 30 s, and its own normaliser.
Set PROTOVOX_PRECISION to compare precisions.

`speed` needs faster-whisper, here or in the environment `--peers`. The real corpus is the `LJ` reader of
`excerpts`, and the set is a folder of Piper's readings (see broken_clips.py), or else the `WS` reader.
faster-whisper (base, int8, greedy, no timestamps, English given, all cores) only transcribes the same clips.
It is timed on `--peer-clips` of them, evenly spread, and scaled to all. Both times include start-up, and the
two take turns, so that a machine's changing load meets both.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
from timing import parse_with_cap, timed_command, timed_python
from tiny import DATA, sized

TINY_RUNS = ["accuracy", "speed --rounds 1"]
MODEL = "openai/whisper-base"
CONVERT = """
from ctranslate2.converters import TransformersConverter
TransformersConverter({!r}, copy_files=["tokenizer.json"]).convert({!r}, quantization="int8")
"""
PEER = """
import os, time
from faster_whisper import WhisperModel
model = WhisperModel({!r}, device="cpu", compute_type="int8", cpu_threads=len(os.sched_getaffinity(0)))
start = time.perf_counter()
for path in {!r}:
    segments, _ = model.transcribe(path, language="en", beam_size=1, temperature=0, without_timestamps=True)
    "".join(segment.text for segment in segments)
print(time.perf_counter() - start)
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


def accuracy(alone):
    import jiwer

    from protovox.corpus.load import load_corpus
    from protovox.evaluation.clips.recogniser import SpeechRecogniser
    from protovox.evaluation.clips.words import error_rates, measure_words

    rows = rows_of(DATA / "excerpts")[: sized(None, 1)]
    recogniser = SpeechRecogniser(MODEL)
    words = measure_words(load_corpus(rows, labelled=False), recogniser, "en")
    print("Precision:", recogniser.encoder.settings["precision"], end="\n\n")
    print("| Transcripts | Scored by | WER | CER |\n" + "|---" * 4 + "|")
    print("| Protovox | Protovox | {:.4f} | {:.4f} |".format(*error_rates(words)), flush=True)
    if alone:
        return
    stock, normalise = stock_transcripts(list(rows.path))
    ours = [each.transcript for each in words if each]
    asked, ours, stock = ([normalise(text).strip() for text in texts] for texts in (rows.text, ours, stock))
    for name, heard in (("Protovox", ours), ("stock Whisper", stock)):
        print(f"| {name} | jiwer | {jiwer.wer(asked, heard):.4f} | {jiwer.cer(asked, heard):.4f} |")
    print(f"\n{sum(map(str.__eq__, ours, stock))} of {len(rows)} normalised transcripts are the same.")


def speed(given):
    rows = rows_of(DATA / "excerpts")
    real, new = (
        rows[rows.speaker == "LJ"],
        rows_of(given.piper) if given.piper else rows[rows.speaker == "WS"],
    )
    real, new = real[: sized(None, 4)], new[: sized(None, 4)]
    paths, command = [*real.path, *new.path], ["evaluate", "real.csv", "new.csv", "--out", "report"]
    command += ["--skip", given.skip] if given.skip else []
    timed = paths[:: -(-len(paths) // given.peer_clips)]
    python = given.peers.resolve() / "bin" / "python" if given.peers else sys.executable
    with tempfile.TemporaryDirectory() as folder:
        if not (model := (given.converted or Path(folder, "peer")).resolve()).exists():
            timed_python(["-c", CONVERT.format(MODEL, str(model))], python=python)
        real.to_csv(Path(folder, "real.csv"), index=False)
        new.to_csv(Path(folder, "new.csv"), index=False)
        results = []
        for number in range(given.rounds):
            (cold, peak), (warm, _) = (timed_command(command, folder, f"cache-{number}") for _ in range(2))
            whole, _, transcribing = timed_python(["-c", PEER.format(str(model), timed)], python=python)
            peer = whole + float(transcribing) * (len(paths) / len(timed) - 1)
            results.append((peer, cold, peer / cold, peak, warm))
    peer, cold, ratio, peak, warm = map(median, zip(*results, strict=True))
    print(f"faster-whisper alone  {peer:6.1f} s   {peer / len(paths):.2f} s a clip, {len(paths)} clips")
    print(f"evaluate, empty cache {cold:6.1f} s   {ratio:.2f} times as fast, peak {peak:.2f} GB")
    print(f"evaluate, again       {warm:6.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["accuracy", "speed"])
    parser.add_argument("--alone", action="store_true", help="accuracy without stock Whisper")
    parser.add_argument("--piper", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--peers", type=Path, help="an environment with faster-whisper, and transformers")
    parser.add_argument("--converted", type=Path, help="a folder that keeps its model for the next run")
    parser.add_argument("--peer-clips", type=int, default=15)
    parser.add_argument("--skip", help="passed on to evaluate")
    arguments = parse_with_cap(parser)
    if arguments.part == "accuracy":
        accuracy(arguments.alone)
    else:
        speed(arguments)
