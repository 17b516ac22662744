"""`protovox inspect`."""

import protovox
from protovox.cli.few_shot_options import Numeric, Ordered, words
from protovox.cli.options import Classes, CorpusPath, Label, LabelMap, Pattern, SkipBad, read_options


def inspect(
    corpus: CorpusPath,
    ordered: Ordered = None,
    numeric: Numeric = False,
    label: Label = None,
    pattern: Pattern = None,
    label_map: LabelMap = None,
    classes: Classes = None,
    skip_bad: SkipBad = False,
) -> None:
    """Count a corpus's clips, and find duplicates, silence, clipping, leaks and shortcuts."""
    print(
        protovox.inspect(
            corpus,
            ordered=words(ordered),
            numeric=numeric,
            skip_bad=skip_bad,
            **vars(read_options(label, pattern, label_map, classes)),
        )
    )
