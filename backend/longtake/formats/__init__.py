"""The files that a job publishes. Blender imports these: standard library and NumPy only."""
