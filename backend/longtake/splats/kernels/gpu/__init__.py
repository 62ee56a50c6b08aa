"""Triton kernels. Tables are stored column by column, so that the lanes of a warp read neighbours."""
