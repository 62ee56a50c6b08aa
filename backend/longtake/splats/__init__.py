"""From seed points to trained Gaussians."""
