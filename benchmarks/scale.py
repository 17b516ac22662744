"""How `protovox evaluate` grows with the candidate set: time, peak memory and the size of the page.

`audio` judges ever more clips against six EmoDB speakers, each time with an empty cache. The candidates are
the other four speakers' clips at seeded speeds and in faint noise, so that no two are equal. With `--real`,
the real corpus is so many clips too, and each clip of either side joins two digits of one speaker.
`vectors` judges simulated embeddings of the default width, in Parquet, against 2,000 real ones or `--real`. A
million of them need 17 GB in the folder.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from timing import emodb_sides, in_new_process, parse_with_cap, timed_command
from tiny import DATA, sized

from protovox.audio.clip import Clip
from protovox.audio.decode import decode
from protovox.audio.transforms.waveform import add_noise, change_speed
from protovox.corpus.embeddings import BLOCK, Embeddings, OnDisk
from protovox.corpus.parquet import write_parquet

TINY_RUNS = ["audio 16", "vectors 100"]
CLASSES, SHAPE = 8, (4, 1024)


def write_audio(folder, counts, real_count):
    if real_count:
        rows = pd.read_csv(DATA / "fsdd" / "metadata.csv", dtype=str)
        rows["path"] = [str(DATA / "fsdd" / path) for path in rows.path]
        is_real = rows.speaker.isin(sorted(set(rows.speaker))[:4])
        real, new = altered(rows[is_real], real_count, folder / "real", joined=True), rows[~is_real]
    else:
        real, new = emodb_sides()
    real.to_csv(folder / "real.csv", index=False)
    made = altered(new, max(counts), folder / "made", joined=bool(real_count))
    for count in counts:
        made[:count].to_csv(folder / f"{count}.csv", index=False)
    return "csv"


def altered(rows, count, folder, joined):
    """Writes so many clips, and returns their rows. A `joined` clip has the label of its first part."""
    folder.mkdir()
    sources = {path: decode(Clip(Path(path))).samples for path in rows.path}
    others = rows.groupby("speaker").path.agg(list)
    made, rng = rows.sample(count, replace=True, random_state=0), np.random.default_rng(0)
    paths = [folder / f"{number}.flac" for number in range(count)]
    for source, speaker, path in zip(made.path, made.speaker, paths, strict=True):
        parts = [source, rng.choice(others[speaker])] if joined else [source]
        samples = np.concatenate([change_speed(sources[part], rng.uniform(0.93, 1.07)) for part in parts])
        soundfile.write(path, add_noise(samples, 45, rng) / 2, 16000)
    return made.assign(path=paths)


def write_vectors(folder, counts, real_count):
    means = np.random.default_rng(0).normal(0, 0.02, (CLASSES, *SHAPE)).astype(np.float32)
    for name, count, speakers in [
        ("real", real_count or sized(2000, 100), sized(20, 4)),
        *((count, count, 200) for count in counts),
    ]:
        rng = np.random.default_rng([count, speakers])
        voices = rng.normal(0, 0.1, (speakers, *SHAPE)).astype(np.float32)
        label, speaker = rng.integers(CLASSES, size=count), rng.integers(speakers, size=count)

        def draw(rows, rng=rng, label=label, voices=voices, speaker=speaker):
            for part in np.split(rows, range(BLOCK, len(rows), BLOCK)):
                yield rng.random((len(part), *SHAPE), np.float32) + means[label[part]] + voices[speaker[part]]

        paths = [f"{name}/{row}.wav" for row in range(count)]
        table = pd.DataFrame({"path": paths, "label": label, "speaker": [f"{name} {n}" for n in speaker]})
        embedding = Embeddings(OnDisk(draw, np.arange(count), *SHAPE), (1, 2, 3, 4), (2, 3, 4), (1,))
        write_parquet(table, embedding, folder / f"{name}.parquet")
    return "parquet"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["audio", "vectors"])
    parser.add_argument("counts", type=int, nargs="+")
    parser.add_argument("--real", type=int, help="clips of the real corpus")
    parser.add_argument("--within", help="a folder on a large disk")
    arguments = parse_with_cap(parser)
    with tempfile.TemporaryDirectory(dir=arguments.within) as name:
        folder = Path(name)
        write = write_audio if arguments.kind == "audio" else write_vectors
        suffix = in_new_process(write, folder, arguments.counts, arguments.real)
        print(
            "| Candidates | Seconds | Peak GB | Page, kB | Findings | Undecided |\n|---|---|---|---|---|---|"
        )
        for count in arguments.counts:
            out = folder / f"report-{count}"
            command = ["evaluate", f"real.{suffix}", f"{count}.{suffix}", "--out", out]
            seconds, peak = timed_command(command, folder, f"cache-{count}")
            report = json.loads((out / "report.json").read_bytes())
            result, page = report["candidates"][0], (out / "report.html").stat().st_size
            assert len(pd.read_csv(out / "clips.csv", usecols=["label"])) == count + report["real"]["clips"]
            codes = [finding["code"] for finding in result["findings"]], result["undecided"]
            listed = " | ".join(", ".join(each) or "none" for each in codes)
            print(f"| {count:,} | {seconds:.0f} | {peak:.2f} | {page // 1000} | {listed} |", flush=True)
