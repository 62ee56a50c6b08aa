"""The hot loops. The modules here are maths on plain numbers, which `cpu` and `gpu` each compile into their kernels."""
