"""From keyframes to cameras, points and depth. Never imports torch, which can crash beside pycolmap."""
