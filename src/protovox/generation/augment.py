"""`protovox.augment_corpus`: altered copies of real clips."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath

from protovox.audio.transforms.chain import Step, apply_chain, free_name, parse
from protovox.corpus.corpus import Corpus, check_rows
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.screen import screen
from protovox.corpus.talkers import with_talkers
from protovox.errors import InputError
from protovox.generation.new_corpus import NewClip, NewCorpus, check_folder, make_corpus
from protovox.storage.atomic import StrPath
from protovox.text import quoted


def augment_corpus(
    corpus: Source,
    transforms: str | Sequence[str],
    *,
    out: StrPath | None = None,
    copies: int = 1,
    seed: int = 0,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> NewCorpus:
    """Make altered copies of a corpus's clips, each with its `source` and the parameters that were drawn.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path` or `audio`.
        transforms: Any of time-shift, noise, specaugment, speed, pitch, reverb, low-pass, telephone, codec
            and babble, in order. "noise=20" fixes a parameter, and "noise=10:30" draws it from a range.
            "noise=PATH@10:30", "babble=PATH" and "reverb=PATH" use your own recordings or impulse responses.
        out: A folder for the new corpus. Without it, the audio stays in memory.
        copies: How many copies to make of each clip, each with parameters of its own.
        seed: A clip's parameters depend only on this and on its audio.
        label, pattern: The column that holds the classes, and a pattern that reads columns from file names.
        label_map, classes: Labels to rename, and the classes to keep after renaming.
        skip_bad: Leave out clips that cannot be read, instead of stopping.
    """
    steps = parse(transforms)
    if copies < 1:
        raise InputError("--copies must be at least 1.")
    loaded = load_corpus(corpus, ReadOptions(label, pattern, label_map, classes), labelled=None)
    check_rows(len(loaded) * copies, "The augmented corpus")
    if out is not None:
        sounds = [path for step in steps if step.sounds for path in (step.sounds.root, *step.sounds.files)]
        check_folder(out, [corpus, *sounds, *(clip.audio for clip in loaded.clips or ())])
    real = with_audio(loaded, skip_bad)
    name = "+".join(step.name for step in steps)
    return make_corpus(name, _altered(real, steps, name, copies, seed), len(real) * copies, out)


def with_audio(corpus: Corpus, skip_bad: bool) -> Corpus:
    """Screen a corpus, or raise an `InputError` if it has embeddings but no audio."""
    if corpus.clips is None:
        raise InputError(f"{quoted(corpus.name)} has only embeddings, but this needs audio. Give the audio.")
    return screen([corpus], skip_bad=skip_bad)[0]


def _altered(real: Corpus, steps: list[Step], name: str, copies: int, seed: int) -> Iterator[NewClip]:
    paths, sources = real.column("path"), real.column("source")
    table = real.table.drop(columns=["path", "named_after"], errors="ignore")
    table = table.rename(columns={"start": "source_start", "end": "source_end"}).fillna("").astype(str)
    if any(clip.channel is not None for clip in real.clips or ()):  # the copies are mono
        table = table.rename(columns={"channel": "source_channel"})
    table["source"] = [source or path for source, path in zip(sources, paths, strict=True)]
    if "trained_on" not in table:
        table["trained_on"] = "none"
    table[free_name("augmentation", table.columns)] = name
    rows = table.to_dict("records")
    for row, samples, talkers in with_talkers(real, any(step.needs_talkers for step in steps)):
        for copy in range(copies):
            altered, drawn = apply_chain(steps, samples, seed, copy, rows[row], talkers)
            yield NewClip(row * copies + copy, PurePath(paths[row]).stem, altered, rows[row] | drawn)
