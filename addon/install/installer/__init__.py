"""Set-up itself: a process of its own on Blender's Python, so that it ends with Blender. It never imports bpy."""
