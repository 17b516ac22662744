"""WaveGAN (Donahue et al. 2019): the networks, their training and the model's folder."""
