"""Every command and its Python call, each in a new process, against what a user would otherwise run.

    python3 -m venv PEERS && PEERS/bin/pip install audiomentations     # it needs an older soxr
    python benchmarks/commands.py --peers PEERS                        # all rows
    python benchmarks/commands.py fit "wavegan train" --size small     # some

Times run from start-up to exit, with the checkpoint on disk and no cached embeddings. The one exception is
marked: on the large input, a Python call finds the embeddings that its command left. command_inputs.py
makes the inputs, and baselines.py holds the baselines.
"""

import argparse
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from timing import parse_with_cap, timed_command, timed_python
from tiny import sized

TINY_RUNS = [
    "demo evaluate select inspect split embed fit predict verify benchmark --size small --size vectors",
    "'predict one' 'wavegan train' 'wavegan generate' 'study baird' 'study roger' --size small",
    "augment --size small --peers PEERS",
]
HERE = Path(__file__).resolve().parent
CLIPS = sized(  # real, new
    {"small": (256, 64), "large": (2400, 600), "vectors": (20_000, 20_000)},
    {"small": (36, 6), "vectors": (320, 80)},
)
SEGMENTS_A_CLIP = 4
STEPS, GAN_STEPS, EPISODES = sized(
    (10, 30, 2000), (1, 1, 2)
)  # of training, and of testing on stored embeddings
AUDIO, ALL = ("small", "large"), ("small", "large", "vectors")
# At the tiny size a Python call is only checked against its signature, as its command has just made it.
IMPORT = "import protovox" + sized("", ", unittest.mock as mock; protovox = mock.create_autospec(protovox)")
FEWER_SETS = sized("", " --without noise --without specaugment --without time-shift")
STOCK = "stock Whisper encoder alone, scaled"


@dataclass(frozen=True)
class Row:
    """`{real}`, `{new}` and the like are filled in for each size. `{out}` is where the call writes."""

    name: str
    sizes: tuple[str, ...]
    reads: str  # which of real, new and segments, or else a description
    arguments: str
    call: str
    baseline: str  # STOCK, or a function of baselines.py and its arguments
    needs: str = ""  # what makes the `model`
    suffix: str = ""  # of `out`


# fmt: off
ROWS = [
    Row("demo", ("small",), "its own clips", "", "demo('{out}')", STOCK),
    Row("evaluate", AUDIO, "real new", "{real} {new}", "evaluate('{real}', '{new}', out='{out}')", STOCK),
    Row("select", AUDIO, "real new", "{real} {new}", "select('{real}', '{new}', out='{out}')", STOCK,
        suffix=".csv"),
    Row("inspect", AUDIO, "real", "{real}", "inspect('{real}')", "read {real}/metadata.csv"),
    Row("split", ALL, "real", "{real}", "split('{real}', out='{out}')", "split {real}", suffix=".csv"),
    Row("embed", AUDIO, "real", "{real}", "embed('{real}', out='{out}')", STOCK, suffix=".parquet"),
    Row("fit", AUDIO, "real", "{real}", "fit('{real}', out='{out}')", STOCK),
    Row("fit", ("vectors",), "real", "{real}", "fit('{real}', out='{out}')", "fit {real}"),
    Row("predict", AUDIO, "new", "model {new}", "predict('model', '{new}', out='{out}')", STOCK,
        "fit {real}", ".csv"),
    Row("predict", ("vectors",), "new", "model {new}", "predict('model', '{new}', out='{out}')",
        "predict {new}", "fit {real}", ".csv"),
    Row("predict one", ("small",), "1 clip", "model {a}", "predict('model', '{a}', out='{out}')",
        "one_clip {a}", "fit {real}", ".csv"),
    Row("suggest", AUDIO, "real", "{real} --count 20", "suggest('{real}', 20, out='{out}')", STOCK,
        suffix=".csv"),
    Row("search", ("small",), "real", "{a} {real}", "search('{a}', '{real}', out='{out}')", STOCK,
        suffix=".csv"),
    Row("pretrain", AUDIO, "real", "{real} --steps {steps}", "pretrain('{real}', out='{out}', steps={steps})",
        "read {real}/metadata.csv"),
    Row("verify", AUDIO, "2 clips, a model of {count}", "{a} {b} --model model",
        "verify('{a}', '{b}', model='model')", "verify {a} {b}", "fit {real} --label speaker"),
    Row("benchmark", AUDIO, "real", "{real} --steps {steps} --episodes 20 --no-augment",
        "benchmark('{real}', out='{out}', steps={steps}, episodes=20, augment=False)", STOCK),
    Row("benchmark", ("vectors",), "real", "{real} --method prototypical --shots 5 --episodes {episodes}",
        "benchmark('{real}', out='{out}', method='prototypical', shots=5, episodes={episodes})",
        "episodes {real} 5 {episodes}"),
    Row("augment", AUDIO, "real", "{real} --with time-shift,noise,pitch",
        "augment_corpus('{real}', 'time-shift,noise,pitch', out='{out}')", "augment {real}"),
    Row("wavegan train", AUDIO, "real", "{real} --steps {gan_steps}",
        "train_wavegan('{real}', '{out}', steps={gan_steps})", "train_wavegan {real} {gan_steps}"),
    Row("wavegan generate", AUDIO, "{count} clips made", "model --per-class {per_class}",
        "WaveGan('model').generate({per_class}, out='{out}')", "generate {count}",
        "wavegan train {new} --steps 1"),
    Row("study baird", AUDIO, "real", "{real} --episodes {steps} --wavegan-steps {steps}" + FEWER_SETS,
        "study_baird('{real}', '{out}', episodes={steps}, wavegan_steps={steps})", "baird {real} {steps}"),
    Row("study roger", AUDIO, "segments", "{real}/segments.csv --episodes {steps}",
        "study_roger('{real}/segments.csv', '{out}', episodes={steps})", "read {real}/segments.csv"),
]
# fmt: on


def helper(script, *arguments, folder=None, python=sys.executable):
    """Seconds and output. This process stays small, because a child's peak memory counts its parent's."""
    seconds, _, output = timed_python([HERE / script, *arguments], folder, python=python)
    return seconds, output


def inputs(size, root):
    """The folder of this size, and what fills a row's blanks."""
    folder, (real, _) = root / size, CLIPS[size]
    if not (folder / "made").exists():
        shutil.rmtree(folder, ignore_errors=True)
        helper("command_inputs.py", size, folder)
        (folder / "made").touch()
    suffix = ".parquet" * (size == "vectors")
    blanks = {"real": folder / f"real{suffix}", "new": folder / f"new{suffix}"}
    blanks |= dict(zip("ab", sorted(folder.glob("new/*.wav")), strict=False))
    blanks = {name: f"../{path.relative_to(folder).as_posix()}" for name, path in blanks.items()}
    steps = {"steps": STEPS, "gan_steps": GAN_STEPS, "episodes": EPISODES}
    return folder, blanks | steps | {"count": real, "per_class": real // 8}


@cache
def stock_seconds_a_clip():
    return float(helper("baselines.py", "stock")[1])


def measure(row, size, root, peers, with_call):
    folder, blanks = inputs(size, root)
    real, new = CLIPS[size]
    amounts = {"real": real, "new": new, "real new": real + new, "segments": real * SEGMENTS_A_CLIP}
    with tempfile.TemporaryDirectory(dir=folder) as work:

        def words(text):
            return text.format(**blanks).split()

        if row.needs:
            timed_command([*words(row.needs), "--out", "model"], work, root / "cache-fit")
        out = ["--out", f"command{row.suffix}"] if "{out}" in row.call else []
        vectors = Path(work, "cache")
        seconds, peak = timed_command(
            [*row.name.removesuffix(" one").split(), *words(row.arguments), *out], work, vectors
        )
        cached = size == "large" and vectors.exists() and row.baseline == STOCK
        if cached and row.name == "fit":  # spares the models of later rows an encoding
            shutil.rmtree(root / "cache-fit", ignore_errors=True)
            shutil.copytree(vectors, root / "cache-fit")
        call = f"{IMPORT}; print(protovox.{row.call.format(**blanks, out=f'python{row.suffix}')})"
        called, call_peak, its_cache = 0.0, 0.0, vectors if cached else Path(work, "empty")
        if with_call:
            called, call_peak, _ = timed_python(["-c", call], work, its_cache)
        if row.baseline == STOCK:
            clips = amounts.get(row.reads) or len(list(Path(work, "command").rglob("*.wav")))
            theirs, what = stock_seconds_a_clip() * clips, STOCK
        else:
            python = peers if row.name == "augment" else sys.executable
            theirs, what = helper("baselines.py", *words(row.baseline), folder=work, python=python)
            what, _, scaled = what.partition("\n")
            theirs = float(scaled or theirs)
    unit = "segments" if row.reads == "segments" else "stored embeddings" if size == "vectors" else "clips"
    return [
        f"`{row.name}`",
        f"{amounts[row.reads]:,} {unit}" if row.reads in amounts else row.reads.format(count=f"{real:,}"),
        f"{seconds:.1f} s",
        (f"{called:.1f} s" + ", cached" * cached) * with_call,
        f"{max(peak, call_peak):.2f} GB",
        f"{theirs:.1f} s: {what}",
        f"{theirs / seconds:.1f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="of commands; the default is all")
    parser.add_argument("--size", choices=CLIPS, action="append")
    parser.add_argument("--peers", type=Path, help="an environment with audiomentations")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs for the next run")
    parser.add_argument("--no-calls", action="store_true", help="leave out the Python calls")
    parser.add_argument("--without", nargs="+", default=[], help="names of commands to leave out")
    given = parse_with_cap(parser)
    if unknown := {*given.names, *given.without} - {row.name for row in ROWS}:
        parser.error(f"no such command: {', '.join(unknown)}")
    rows = [row for row in ROWS if row.name in given.names or not given.names]
    rows = [row for row in rows if row.name not in given.without]
    if given.peers is None and any(row.name == "augment" for row in rows):
        parser.error("the augment row needs --peers")
    peers = given.peers and given.peers.resolve() / "bin" / "python"
    print("| command | input | time | Python call | peak memory | baseline | times faster |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as temporary:
        for row in rows:
            for size in (size for size in row.sizes if size in (given.size or CLIPS)):
                cells = measure(
                    row, size, (given.keep or Path(temporary)).resolve(), peers, not given.no_calls
                )
                print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n{helper('baselines.py', 'ceiling')[1]}")
