"""Longtake's backend: video in, a point cloud, a tracked camera and Gaussian splats out."""

__version__ = "0.1.0"
