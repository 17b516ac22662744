"""What a WaveGAN's weights depend on, besides its clips and its seed."""

from dataclasses import dataclass

SAMPLES = 16_384  # of one chunk: just over a second


@dataclass(frozen=True)
class Settings:
    """The defaults are those of Donahue et al. (2019), which Baird et al. (2021) used."""

    width: int = 64
    batch: int = 64  # over all processes
    critic_steps: int = 5  # for each step of the generator
    learning_rate: float = 1e-4
    conditional: bool = False  # one model for all the classes, else one for each
    averaging: float = 0.0  # decay of the running mean of the generator's weights, which is what generates
    emphasis: float = 0.0  # the networks see x[t] - emphasis * x[t - 1], whose spectrum is flatter
    quick_start: bool = False  # an initialisation that suits short trainings


PRESETS = {
    "paper": Settings(),
    "cpu": Settings(16, 8, 2, 4e-4, conditional=True, averaging=0.995, emphasis=0.6, quick_start=True),
}
DEFAULT_STEPS = {"paper": 100_000, "cpu": 8_000}
