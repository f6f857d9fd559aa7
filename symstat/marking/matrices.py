"""Whether a typed matrix formula agrees with the derived one, on random matrices."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from sympy import Basic, Expr, ImmutableMatrix

from ..checks.designs import Case
from ..core.answer import Answer
from ..core.errors import InputError
from ..core.evaluate import Array
from ..core.matrices import Mat
from ..core.nodes import Law
from ..notation.printer import plain
from ..notation.tokens import normalise, shown
from .agreement import rounding, to_its_digits
from .slips import SLIPS
from .typed import HEADS, items, outside
from .verdict import Verdict, combined


def _entries(e: Any, case: Case) -> Array:
    parts = e.arguments if isinstance(e, Law) else e if isinstance(e, list) else None
    return (
        np.concatenate([_entries(p, case) for p in parts])
        if parts is not None
        else np.ravel(case.of.first(e)).astype(float)
    )


def _literals(text: str, count: int) -> list[str]:
    """The text of each entry of a list or a law, or else the whole text for each."""
    found = [part for part in re.split(r"[\[\](),]", re.sub(r"^\s*[A-Za-z]+\(", "", text)) if part.strip()]
    return found if len(found) == count else [text] * count


def _slip(ours: list[Array], theirs: list[Array], cases: list[Case]) -> str | None:
    ratios = [b / a for a, b in zip(ours, theirs, strict=True)]
    if not all(np.allclose(r, r[0]) for r in ratios):
        return None
    found, n, d = (
        np.array(v) for v in zip(*((r[0], c.n, c.d) for r, c in zip(ratios, cases, strict=True)), strict=True)
    )
    variance = np.array([getattr(c, "variance", np.nan) for c in cases])
    options: dict[str, list[Any]] = {
        "sign": [-1],
        "one-observation": [n],
        "n-1": [(n - j) / (n - k) for j in (0, 1, d) for k in (1, 2, d)],
        "sigma-variance": [np.sqrt(variance)],
        "factor": [found[0]],
    }
    return next(
        (slip for slip, factors in options.items() if any(np.allclose(found**k, f) for f in factors for k in (1, -1))),
        None,
    )


def _field(
    name: str, text: str, theirs: Any, answer: Answer, values: dict[str, Any], cases: list[Case], hint: bool
) -> Verdict:
    echo = f"`{name}` was read as {plain(theirs) if isinstance(theirs, Basic) else text}"
    flat = ImmutableMatrix(theirs) if isinstance(theirs, list) else theirs
    if name in values and not flat.free_symbols and not flat.has(Mat) and not isinstance(values[name], dict):
        typed, true = _entries(theirs, cases[0]), np.ravel(values[name])
        right = typed.shape == true.shape and all(map(to_its_digits, _literals(text, len(typed)), typed, true))
        return Verdict(bool(right), echo + f", and should be {np.round(true, 6).tolist()}" * (not right and not hint))
    if name not in answer.fields:
        raise InputError(f"`{name}` in `mine` is not a field of the answer, which has: {', '.join(answer.fields)}")
    ours = answer.fields[name]
    if (
        isinstance(ours, bool)
        or not isinstance(ours, Expr)
        or isinstance(ours, Law) != isinstance(theirs, Law)
        or not cases
    ):
        said = {"true": True, "yes": True, "false": False, "no": False}.get(text.strip().lower())
        return Verdict(said == ours if isinstance(ours, bool) and said is not None else None, echo)
    if isinstance(ours, Law) and ours.name != theirs.name:
        related = {ours.name, theirs.name} <= {"Gamma", "ChiSquared", "Exponential"}
        return Verdict(None if related else False, f"{echo}, which is another family of laws")
    wanted = [_entries(ours, case) for case in cases]
    known = {*map(str, cases[0].point), *cases[0].arrays, "I"}
    if strangers := sorted({*map(str, flat.free_symbols), *(m.name for m in flat.atoms(Mat) if not m.entries)} - known):
        return Verdict(None, f"{echo}, but `{strangers[0]}` is not a symbol of the problem")
    written = [_entries(theirs, case) for case in cases]
    if any(a.shape != b.shape and b.any() for a, b in zip(wanted, written, strict=True)):
        return Verdict(False, f"{echo}, which has the wrong shape")
    apart = [
        (a, b + 0 * a, c)
        for a, b, c in zip(wanted, written, cases, strict=True)
        if not np.allclose(a, b, rtol=max(rounding(text), 1e-6), atol=1e-9)
        and not (isinstance(ours, Law) and all(map(to_its_digits, _literals(text, len(b)), b, a)))
    ]
    if not apart:
        return Verdict(True, echo)
    if name in ("likelihood", "loglikelihood"):  # what is free of the parameters is so much for each observation
        gaps = [(np.log(b / a) if name == "likelihood" else b - a)[0] / c.n for a, b, c in apart]
        if len(gaps) == len(cases) and np.allclose(gaps, gaps[0]):
            return Verdict(True, f"{echo}; it leaves out a constant that is free of the parameters")
    (a, b, case), slip = apart[0], _slip(wanted, written, cases)
    k = int(np.argmax(np.abs(a - b)))
    example = (
        f"on random matrices with n = {case.n} and d = {case.d} an entry is {b[k]:.6g}"
        + f", and should be {a[k]:.6g}" * (not hint)
    )
    return Verdict(False, f"{echo}; {example}" + (f": {SLIPS[slip]}" if slip else ""), slip)


def _by_field(mine: str, fields: list[str]) -> dict[str, str]:
    """By the name before each `=`. A bare answer is a law, an interval, the coefficients in turn, or the first field."""

    def key(text: str) -> str:
        return re.sub(r"hat|[\W_]", "", normalise(text))

    statements = [outside(part, r"(?<![<>=!])=|~") for part in outside(mine, "[,;]")[::2] if part]
    found = {}
    for *heads, text in statements:
        head, entries = "".join(heads[:1]), items(text)
        named = [name for name in fields if head and key(name) == key(head)]
        named += [name for name in fields if head and re.search(HEADS.get(name, "$^"), head)]
        if "law" in fields and re.match(r"[A-Z]\w*\(.*\)$", text) and (not head or "~" in heads):
            found["law"] = text
        elif not named and {"lower", "upper"} <= set(fields) and len(entries) == 2:
            found |= dict(zip(("lower", "upper"), entries, strict=True))
        elif not named and 1 < len(entries) < len(fields) and all(len(name) < 3 for name in fields[: len(entries)]):
            found |= dict(zip(fields, entries, strict=False))
        elif named or len(statements) == 1 and (not head or len(fields) == 1 or fields[0] == "value"):
            found[(named or fields)[0]] = text
        else:
            raise InputError(
                f"it is not clear which field {shown(head or text)} is; give `mine` as a table of: {', '.join(fields)}"
            )
    return found


def judge_matrices(
    mine: Any, parse: Callable[[Any], Any], answer: Answer, values: dict[str, Any], cases: list[Case], hint: bool
) -> Verdict:
    if not answer.fields:
        return Verdict(None, "there is no answer to compare with")
    table = mine if isinstance(mine, dict) else _by_field(str(mine), list(answer.fields))
    texts = {name: outside(v, r"(?<![<>=!])=|~")[-1] if isinstance(v, str) else v for name, v in table.items()}
    with np.errstate(all="ignore"):
        return combined(
            [_field(name, str(text), parse(text), answer, values, cases, hint) for name, text in texts.items()]
        )
