"""`protovox inspect`."""

import protovox
from protovox.cli.options import CorpusPath, Reading, Scale


def inspect(corpus: CorpusPath, scale: Scale, reading: Reading) -> None:
    """Count a corpus's clips, and find duplicates, silence, clipping, leaks and confounds."""
    print(protovox.inspect(corpus, **scale.keywords(), **reading.keywords()))
