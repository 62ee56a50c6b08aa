"""From a decoded frame to sRGB: its matrix and range, wide primaries, and HDR through one fixed curve.

Ordinary video is taken to be in sRGB already, as Blender takes it.
"""

from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, Interpolation

from longtake.video.images import Size

_WHITE = 203.0  # nits of a white surface in HDR, by ITU-R BT.2408
_KNEE = 0.3  # the share of that white up to which light is left as it is
_HLG_PEAK, _HLG_GAMMA = 1000.0, 1.2  # of BT.2100's reference display
_FULL_SCALE = 255 << 8  # swscale's white in 16 bits
_EXACTLY = Interpolation.AREA | Interpolation.ACCURATE_RND
_ROWS = 16  # graded at a time, so that they stay in the cache

_D65 = (0.3127, 0.3290)
_BT709 = ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060))
_WIDE: dict[int, tuple[tuple[float, float], ...]] = {
    ColorPrimaries.BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    ColorPrimaries.SMPTE432: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # Display P3
}
_PQ, _HLG = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67


def srgb(frame: av.VideoFrame, size: Size) -> np.ndarray:
    """[H, W, 3] uint8"""
    transfer, primaries = frame.color_trc, frame.color_primaries
    is_hdr = transfer in (_PQ, _HLG)
    if is_hdr and primaries == ColorPrimaries.UNSPECIFIED:
        primaries = ColorPrimaries.BT2020
    if not is_hdr and primaries not in _WIDE:
        return _signal(frame, size, "gbrp", np.uint8)
    signal, xyz_from_rgb = _signal(frame, size, "gbrp16le", np.uint16), _xyz_from_rgb(_WIDE.get(primaries, _BT709))
    srgb_from_rgb, picture = np.linalg.solve(_xyz_from_rgb(_BT709), xyz_from_rgb), np.empty(signal.shape, np.uint8)
    for top in range(0, size[1], _ROWS):
        light = cv2.LUT(signal[top : top + _ROWS], _light_of_signal(transfer))
        gain = _hlg_gain(light, xyz_from_rgb[1]) if transfer == _HLG else np.ones_like(light)
        halves = cv2.multiply(cv2.transform(light, srgb_from_rgb), gain, dtype=cv2.CV_16F)
        picture[top : top + _ROWS] = cv2.LUT(halves.view(np.uint16), _srgb_of_light(is_hdr))
    return picture


def _tone_mapped(light: np.ndarray) -> np.ndarray:
    """Straight up to the knee, then a hyperbola that nears 1 and never reaches it. White is 1 going in."""
    excess = np.maximum(light - _KNEE, 0)
    return np.minimum(light, _KNEE) + excess / (1 + excess / (1 - _KNEE))


def _signal(frame: av.VideoFrame, size: Size, layout: str, dtype: type[np.unsignedinteger]) -> np.ndarray:
    """[H, W, 3] red, green and blue as they are coded. swscale's ways to packed RGB are a level or two too dark."""
    planes = frame.reformat(*size, layout, interpolation=_EXACTLY, threads=1).planes
    green, blue, red = (np.frombuffer(each, dtype).reshape(size[1], -1)[:, : size[0]] for each in planes)
    return cv2.merge([red, green, blue])


def _hlg_gain(light: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[H, W, 3] HLG holds the scene's light, which a display shows with more contrast."""
    luminance = cv2.transform(light, np.append(weights, 1e-9)[None])
    return cv2.cvtColor(_HLG_PEAK / _WHITE * cv2.pow(luminance, _HLG_GAMMA - 1), cv2.COLOR_GRAY2RGB)


@cache
def _light_of_signal(transfer: int) -> np.ndarray:
    """[65536] float32, by the formulas of BT.2100 and of sRGB."""
    signal = np.minimum(np.arange(2**16) / _FULL_SCALE, 1)
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        light = 10_000 / _WHITE * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    elif transfer == _HLG:
        light = np.where(signal < 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        light = np.where(signal < 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


@cache
def _srgb_of_light(is_hdr: bool) -> np.ndarray:
    """[65536] uint8, by the bits of a half float, which is as fine in the shadows as in the sun."""
    light = np.nan_to_num(np.arange(2**16, dtype=np.uint16).view(np.float16)).astype(float).clip(0)
    between_levels = _light_of_signal(ColorTrc.IEC61966_2_1)[128:_FULL_SCALE:256]
    return np.searchsorted(between_levels, _tone_mapped(light) if is_hdr else light).astype(np.uint8)


def _xyz_from_rgb(primaries: tuple[tuple[float, float], ...]) -> np.ndarray:
    *colors, white = (np.array([x, y, 1 - x - y]) / y for x, y in (*primaries, _D65))
    return np.transpose(colors) * np.linalg.solve(np.transpose(colors), white)
