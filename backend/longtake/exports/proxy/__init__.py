"""The proxy mesh: depth is rendered from the splats, fused into signed distances, and contoured."""
