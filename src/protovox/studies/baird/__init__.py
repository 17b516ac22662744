"""The study of Baird et al. (2021) on generated emotional speech."""
