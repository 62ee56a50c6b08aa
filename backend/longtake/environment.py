"""Defaults for variables that the native libraries read as they load."""

ENVIRONMENT = {
    "GLOG_minloglevel": "1",  # pycolmap would narrate every iteration
    "GOMP_SPINCOUNT": "3000",  # threads that spin for longer halve the speed as soon as Blender wants a core
    "MALLOC_MMAP_THRESHOLD_": str(2**30),  # glibc would hand every step's arrays back and fault them in again
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}
