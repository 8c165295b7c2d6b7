"""The one-to-one maps of Czyż et al. 2023. Each transforms X and Y separately, which leaves the ratio unchanged."""

from collections.abc import Callable

import numpy as np

from dre_bench.protocol import Array

Pair = tuple[Array, Array]


def cdf(x: Array, y: Array) -> Pair:
    from scipy.special import ndtr

    return ndtr(x), ndtr(y)


def half_cube(x: Array, y: Array) -> Pair:
    return x * np.sqrt(np.abs(x)), y * np.sqrt(np.abs(y))


def asinh(x: Array, y: Array) -> Pair:
    return np.arcsinh(x), np.arcsinh(y)


def wiggly(x: Array, y: Array) -> Pair:
    return (
        x + 0.4 * np.sin(x) + 0.2 * np.sin(1.7 * x + 1) + 0.03 * np.sin(3.3 * x - 2.5),
        y - 0.4 * np.sin(0.4 * y) + 0.17 * np.sin(1.3 * y + 3.5) + 0.02 * np.sin(4.3 * y - 2.5),
    )


def bimodal(x: Array, y: Array) -> Pair:
    return _as_two_normals(x, shares=(0.3, 0.7), means=(0, 5)), _as_two_normals(y, shares=(0.5, 0.5), means=(-1, 3))


def swiss_roll(x: Array, y: Array) -> Pair:
    x, y = cdf(x, y)
    angle = 1.5 * np.pi * (1 + 2 * x)
    return np.hstack([angle * np.cos(angle), angle * np.sin(angle)]) / 21, y


def spiral(x: Array, y: Array) -> Pair:
    return _turned(x, first=0), _turned(y, first=1)


_MAPS = {apply.__name__: apply for apply in (cdf, half_cube, asinh, wiggly, bimodal, swiss_roll, spiral)}
_NEED_NORMAL = {"cdf", "bimodal", "swiss_roll"}  # in heavier tails Φ rounds to 1, and distinct rows would merge


def maps_named(names: str, dim: int, normal: bool) -> list[Callable[[Array, Array], Pair]]:
    """Return the maps that a text such as ``"cdf+spiral"`` names, and refuse any that does not suit the data.

    X and Y have ``dim`` columns each, and ``normal`` says whether those are standard normal before the first map.
    """
    chosen = [] if names == "none" else names.split("+")
    for position, name in enumerate(chosen):
        if name not in _MAPS:
            raise ValueError(f"there is no map {name!r}. Give none, or join these with +: {', '.join(_MAPS)}")
        if name in _NEED_NORMAL and (position or not normal):
            raise ValueError(f"{name} takes normal columns, so it must be the first map of paired_normal")
        if name == "spiral" and dim < 3:
            raise ValueError("spiral needs dim of at least 3")
    return [_MAPS[name] for name in chosen]


def _as_two_normals(normal: Array, shares: tuple[float, float], means: tuple[float, float]) -> Array:
    """Map standard normal values to a mixture of two unit normals, by interpolating its quantile function."""
    from scipy.special import ndtr, ndtri

    values = np.linspace(means[0] - 10, means[1] + 10, 5001)
    below, above = (ndtr(sign * (values[:, None] - means)) @ shares for sign in (1, -1))
    scores = np.where(below < above, ndtri(below), -ndtri(above))  # the smaller tail is the accurate one
    return np.asarray(np.interp(normal, scores, values))


def _turned(rows: Array, first: int) -> Array:
    """Rotate column ``first`` and the next by an angle of the row's mean square, which the rotation preserves."""
    plane = (rows[:, first] + 1j * rows[:, first + 1]) * np.exp(1j * np.square(rows).mean(1))
    return np.column_stack([rows[:, :first], plane.real, plane.imag, rows[:, first + 2 :]])
