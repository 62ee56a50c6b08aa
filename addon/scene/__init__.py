"""From a job's published files to Blender's data, and back."""

from .building import open_result

__all__ = ["open_result"]
