"""From keyframes to cameras, points and depth. Never imports torch, which can crash beside pycolmap."""

import cv2  # noqa: F401  # before pycolmap, whose zlib would break its PNG codec
