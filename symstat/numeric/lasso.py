"""The lasso for data, in long decimals."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from ..core.entries import Array
from ..core.errors import Stuck


def _confirmed(best: Array, gram: Array, pull: Array, limits: Array) -> Array:
    slopes = zip(pull - gram @ best, limits, best, strict=True)
    slack = [abs(g - k * Decimal(1).copy_sign(b)) if b else abs(g) - k for g, k, b in slopes]
    if max(slack) > Decimal("1e-20") * (1 + max(np.abs(pull))):
        raise Stuck("the numerical solution does not meet the subgradient conditions")
    return best


def lasso(gram: Array, pull: Array, limits: Array, inverse: Callable[[Array], Array]) -> Array:
    """The minimiser of b′Gb/2 − pull′b + Σ limit·|b|, by following its path as the limits come down to their values."""
    d, free = len(pull), limits == 0
    signs, scale = np.zeros(d, dtype=int).astype(object), None
    for _ in range(50 * d):
        active = np.flatnonzero(free | (signs != 0))
        base, slope = (np.zeros(d, dtype=int).astype(object) * Decimal(0) for _ in range(2))
        if active.size:
            back = inverse(gram[np.ix_(active, active)])
            base[active], slope[active] = back @ pull[active], -back @ (limits * signs)[active]
        left, drift = pull - gram @ base, -gram @ slope
        events: list[tuple[Any, Any, int]] = [
            (-base[j] / slope[j], j, 0) for j in active if not free[j] and slope[j] * signs[j] > 0
        ]
        events += [
            (left[j] / gap, j, s)
            for j in range(d)
            for s in (1, -1)
            if j not in active and (gap := s * limits[j] - drift[j]) * s > Decimal("1e-60") * limits[j]
        ]
        events = [e for e in events if e[0] > 1 and (scale is None or e[0] <= scale * (1 + Decimal("1e-50")))]
        if not events:
            return _confirmed(base + slope, gram, pull, limits)
        scale, j, sign = max(events)
        signs[j] = sign
    raise Stuck("the path of the lasso did not end")
