"""Rasterisers: one interface, the maths in plain PyTorch, and fast versions for the CPU and the GPU."""
