"""WaveGAN (Donahue et al. 2019) and its training."""
