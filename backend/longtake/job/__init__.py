"""Settings, events and the job folder. Blender imports these: standard library and NumPy only."""
