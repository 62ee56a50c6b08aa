"""Longtake's operators. They import NumPy's users only when they run, so that enabling the add-on is quick."""

from . import editing, files, jobs, viewing

CLASSES = [*jobs.CLASSES, *files.CLASSES, *viewing.CLASSES, *editing.CLASSES]
