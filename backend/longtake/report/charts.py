"""Small charts as inline SVG."""

import numpy as np

_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _PAD = 320, 170, 58, 24, 8


def curve(steps: list[float], values: list[float]) -> str:
    """`values` against training steps, from zero."""
    top = max(values) or 1.0
    x = np.interp(steps, (0, steps[-1]), (_LEFT, _WIDTH - _PAD))
    y = np.interp(values, (0, top), (_HEIGHT - _BOTTOM, _PAD))
    label = f"{top:,.0f}" if top >= 100 else f"{top:.2g}"
    return f"""<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img">
        <path class="axis" d="M{_LEFT} {_PAD}V{_HEIGHT - _BOTTOM}H{_WIDTH - _PAD}"/>
        <text x="{_LEFT - 5}" y="{_PAD + 8}">{label}</text><text x="{_LEFT - 5}" y="{_HEIGHT - _BOTTOM}">0</text>
        <text x="{_WIDTH - _PAD}" y="{_HEIGHT - 8}">step {steps[-1]:,.0f}</text>
        {_line(np.column_stack([x, y]), "after")}</svg>"""


def paths(before: np.ndarray, after: np.ndarray) -> str:
    """Two [F, 2] camera paths at one scale, with a dot where they start."""
    both = np.concatenate([before, after])
    low, high = both.min(0), both.max(0)
    size = np.array([3 * _WIDTH, 2 * _HEIGHT])
    scale = ((size - 2 * _PAD) / np.maximum(high - low, 1e-9)).min()
    before, after = ((path - (low + high) / 2) * (scale, -scale) + size / 2 for path in (before, after))
    return f"""<svg viewBox="0 0 {size[0]} {size[1]}" role="img">{_line(before, "before")}{_line(after, "after")}
        <circle cx="{after[0, 0]:.1f}" cy="{after[0, 1]:.1f}" r="4"/></svg>"""


def _line(points: np.ndarray, style: str) -> str:
    return f'<polyline class="{style}" points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}"/>'
