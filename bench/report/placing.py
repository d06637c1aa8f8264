"""Naming the points of a plot so that no name covers another name or a point."""

import numpy as np
from matplotlib.axes import Axes

_FONT_SIZE = 6.5
_CLEARANCE = 1.5
"""Like all lengths here, in typographic points."""
_MARKER = 3.5
_DISTANCES = 5 * 1.2 ** np.arange(22)
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_ALONG = np.linspace(0.05, 0.95, 24)
_BLOCKED, _CROSSING = 10_000, 45


def _overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Per box, how many others it meets. A box is its left, bottom, right and top."""
    meets = (boxes[..., None, :2] < others[:, 2:]) & (boxes[..., None, 2:] > others[:, :2])
    return meets.all(-1).sum(-1)


def _around(points: np.ndarray, half: float | np.ndarray) -> np.ndarray:
    return np.concatenate([points - half, points + half], -1)


def places(
    points: np.ndarray, sizes: np.ndarray, frame: np.ndarray, curves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each name's centre, and where the line from its point ends. `curves` are spots that are best left clear."""
    directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    offsets = (_DISTANCES[:, None, None] * directions).reshape(-1, 2)
    sides = np.tile(directions / np.abs(directions).max(1, keepdims=True), (len(_DISTANCES), 1))
    markers, names, lines = _around(points, _MARKER), np.zeros((0, 4)), _around(curves, 0.5)
    centres, ends = np.zeros((2, len(points), 2))
    most_crowded_first = np.argsort(-_overlaps(_around(points, 25), markers), kind="stable")
    for at in most_crowded_first:
        tips = points[at] + offsets
        middles = tips + sides * sizes[at] / 2
        boxes = _around(middles, sizes[at] / 2 + _CLEARANCE)
        paths = _around(points[at] + offsets[:, None] * _ALONG[:, None], 0.5)
        outside = (boxes[:, :2] < frame[:2]).any(1) | (boxes[:, 2:] > frame[2:]).any(1)
        blocked = outside + _overlaps(boxes, names) + _overlaps(_around(middles, sizes[at] / 2), markers)
        crossings = (_overlaps(paths, names) > 0).any(1) * 1 + (_overlaps(boxes, lines) > 0)
        # A name without a line must lie nearer to its own point than to any other.
        others = np.delete(points, at, 0)
        is_ambiguous = (_overlaps(boxes, _around(others, _MARKER + 3)) > 0) * 1
        best = np.argmin(_BLOCKED * blocked + _CROSSING * crossings + 12 * is_ambiguous + np.hypot(*offsets.T))
        centres[at], ends[at] = middles[best], tips[best]
        names, lines = np.vstack([names, boxes[best]]), np.vstack([lines, paths[best]])
    return centres, ends


def label_points(panel: Axes, points: np.ndarray, names: list[str]) -> None:
    """This fixes the figure's layout. Points with a missing coordinate are skipped."""
    distinct = {(names[at], *points[at]): at for at in np.flatnonzero(np.isfinite(points).all(1))}
    figure, shown = panel.get_figure(root=True), list(distinct.values())
    assert figure
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    panel.autoscale(False)
    scale = 72 / figure.dpi
    texts = [panel.text(0, 0, names[at], size=_FONT_SIZE, ha="center", va="center", gid=f"name-{at}") for at in shown]
    sizes = np.array([text.get_window_extent().size for text in texts]).reshape(-1, 2) * scale
    drawn = [
        line.get_transform().transform_path(line.get_path()) for line in panel.lines if line.get_linestyle() != "None"
    ]
    curves = np.concatenate([np.zeros((0, 2)), *(np.asarray(path.interpolated(40).vertices) for path in drawn)])
    frame = np.array(panel.bbox.extents)
    found = places(panel.transData.transform(points[shown]) * scale, sizes, frame * scale, curves * scale)
    centres, ends = (panel.transData.inverted().transform(one / scale) for one in found)
    for at, text, centre, end in zip(shown, texts, centres, ends, strict=True):
        text.set_position(centre)
        panel.plot(*np.transpose([points[at], end]), color="#888888", linewidth=0.4, zorder=1, gid=f"line-{at}")
