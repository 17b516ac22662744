"""What users ask of an encoder's training, made into an `EncoderTrainer`."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from protovox.audio.transforms.chain import Step, parse
from protovox.corpus.columns import find_column
from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.parts import named_column
from protovox.encoders.base import FrameEncoder
from protovox.encoders.cache import cache_file
from protovox.encoders.load import EncoderSource, is_trainable, lasting_name
from protovox.encoders.segments import are_short_segments
from protovox.encoders.trainable.base import TrainableEncoder
from protovox.encoders.trainable.fine_tuned import FineTunedWhisper
from protovox.encoders.trainable.heard import Heard, audio_digest
from protovox.encoders.trainable.trained import TrainedEncoder
from protovox.errors import InputError
from protovox.fewshot.encoder_trainer import UNKNOWN, EncoderTrainer, Learned, SideTask, read_features
from protovox.stats.scores import encode
from protovox.storage.spill import spill_to_disk
from protovox.text import counted, listed, quoted

Names = str | Sequence[str]
Design = Callable[[], TrainableEncoder]
_GENTLY = 0.05  # of the learning rate; at the full rate, a few labels undo what pre-training taught


@dataclass(frozen=True)
class EncoderOptions:
    """The options of `fit` and `benchmark` that only an encoder in training can follow."""

    fine_tune: bool = False
    top_layers: int | None = None
    also_predict: Sequence[str] = ()
    adversarial: Sequence[str] = ()
    augment_with: Sequence[str] = ()

    @classmethod
    def of(cls, fine_tune: bool, top_layers: int | None, *lists: Names) -> "EncoderOptions":
        """Read lists, or texts such as "sex,speaker", and refuse what is wrong for any corpus."""
        parts = (each.split(",") if isinstance(each, str) else each for each in lists)
        options = cls(fine_tune, top_layers, *([*filter(None, map(str.strip, names))] for names in parts))
        if top_layers is not None and not fine_tune:
            raise InputError("--top-layers says how many layers --fine-tune trains. Add --fine-tune.")
        options.augmentation()
        return options

    def augmentation(self) -> list[Step]:
        """Return the chain of transforms that `augment_with` names."""
        try:
            return parse(self.augment_with) if self.augment_with else []
        except InputError as error:
            raise InputError(str(error).replace("--with", "--augment-with")) from None

    def check(self, encoder: EncoderSource | None) -> None:
        """Refuse options of training for an encoder that stays frozen."""
        is_frozen = not (self.fine_tune or is_trainable(encoder))
        if is_frozen and (self.also_predict or self.adversarial):
            raise InputError(
                "--also-predict and --adversarial need an encoder that is trained. Add --fine-tune, or "
                "choose one such as --encoder gru."
            )

    def continued(self, model: FrameEncoder, corpus: Corpus, layers: Sequence[int] | None) -> Design:
        """Return what fine-tuning starts from: Whisper's top layers, or all of a trained encoder."""
        if not isinstance(model, TrainedEncoder):
            if are_short_segments(corpus.clips or ()):
                raise InputError(
                    "--fine-tune would encode each short segment alone, while the frozen encoder sees it in "
                    "its recording. Leave it out."
                )
            name = lasting_name(model.settings["encoder"])
            return partial(FineTunedWhisper, name, layers, 1 if self.top_layers is None else self.top_layers)
        if self.top_layers is not None or layers is not None:
            raise InputError("A trained encoder is fine-tuned whole. Leave out --top-layers and --layers.")
        digests = [audio_digest(model.checked(samples)) for _, samples in corpus.waveforms()]
        network = deepcopy(model.network)
        if model.heard:
            Heard.of(corpus, digests).add_to(network)
            network.learning_rate *= _GENTLY
        return partial(deepcopy, network)

    def encoder_trainer(self, design: Design, corpus: Corpus, device: torch.device) -> EncoderTrainer:
        """Read the corpus's features, and return a trainer of that design on them."""
        tasks = self._side_tasks(corpus)
        with torch.random.fork_rng([]):
            features_of = design().features
        waveforms = spill_to_disk(corpus.waveforms(), cache_file().parent) if self.augment_with else []
        features = read_features(corpus, features_of)
        return EncoderTrainer(design, features, device, tasks, self.augmentation(), waveforms)

    def note(self, learned: Learned, unit: str) -> str:
        """Say in a sentence how the encoder was trained."""
        parts = [f"The encoder was {'fine-tuned' if self.fine_tune else 'trained'} for "]
        parts[0] += counted(learned.steps, "episode") + f", as held-out {unit}s chose" * learned.validated
        aims = {"to predict": self.also_predict, "to forget": self.adversarial, "with": self.augment_with}
        return ", ".join(parts + [f"{aim} {listed(names)}" for aim, names in aims.items() if names]) + "."

    def _side_tasks(self, corpus: Corpus) -> list[SideTask]:
        tasks, seen = [], set()
        for option, names in (("--also-predict", self.also_predict), ("--adversarial", self.adversarial)):
            for name, values in zip(names, columns_named(corpus, names, option), strict=True):
                if (column := find_column(corpus.table, name)) in seen:
                    raise InputError(f"Name {quoted(name)} once, for --also-predict or --adversarial.")
                seen.add(column)
                known = (values != "") & (values == values)  # times are NaN where absent
                if len(set(values[known])) < 2:
                    raise InputError(f"{option} needs two or more values in the column {quoted(name)}.")
                codes = np.full(len(corpus), UNKNOWN)
                codes[known] = encode(values[known])
                tasks.append(SideTask(codes, option == "--adversarial"))
        return tasks


def columns_named(corpus: Corpus, names: Names, option: str) -> list[Texts]:
    """Return the columns that the user named for this option."""
    return [named_column(corpus, name, option) for name in ([names] if isinstance(names, str) else names)]
