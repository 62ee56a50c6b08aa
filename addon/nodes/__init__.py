"""The node trees that edit, thin and draw splats. They need nothing of the add-on once they are in a file."""
