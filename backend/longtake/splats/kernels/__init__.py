"""The hot loops of training on a CPU, in Numba. Each is tested against its statement in plain PyTorch."""
