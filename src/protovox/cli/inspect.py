"""`protovox inspect`."""

import protovox
from protovox.cli.options import Classes, CorpusPath, Label, LabelMap, Pattern, SkipBad, read_options


def inspect(
    corpus: CorpusPath,
    label: Label = None,
    pattern: Pattern = None,
    label_map: LabelMap = None,
    classes: Classes = None,
    skip_bad: SkipBad = False,
) -> None:
    """Count a corpus's clips, and find duplicates, silence, clipping and leaks."""
    print(
        protovox.inspect(corpus, skip_bad=skip_bad, **vars(read_options(label, pattern, label_map, classes)))
    )
