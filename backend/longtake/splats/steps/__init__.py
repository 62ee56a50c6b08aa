"""Training steps: stated with autograd for any rasteriser, and fused into a few kernels for the GPU."""
