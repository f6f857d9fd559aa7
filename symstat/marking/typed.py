"""A final answer as students type it, cut into the fields that it speaks of."""

import re
from decimal import Decimal
from typing import Any

from sympy import Basic

from ..core.errors import InputError
from ..notation.printer import plain
from ..notation.tokens import BREAK, clauses, normalise
from .verdict import Setting

MAIN = ("density", "statistic", "value", "reject", "likelihood")  # what one expression means, among several fields
HEADS = {
    "loglikelihood": r"^(l|ell)\b|^(log|ln)\s*\(?L", "likelihood": r"^L", "mean": r"^(E\b|mean)", "mse": r"(?i)^mse",
    "variance": r"(?i)^(a?var|V\b)", "bias": r"(?i)^b(ias)?\b", "mgf": r"^M(\b|_)", "cdf": r"^F", "p_value": r"^p\b",
    "covariance": r"(?i)^(cov|var)", "sigma^2": r"^s\^2", "leverage": r"^h", "hat": r"^H\b", "statistic": r"^[FtT]$",
}  # fmt: skip


def outside(text: str, pattern: str) -> list[str]:
    """The text cut at the pattern, wherever that is outside all brackets. The cuts are kept."""
    parts, start = [], 0
    for match in re.finditer(pattern, text):
        before = text[: match.start()]
        if sum(map(before.count, "([{")) == sum(map(before.count, ")]}")):
            parts += [text[start : match.start()].strip(), match[0].strip()]
            start = match.end()
    return [*parts, text[start:].strip()]


def _sides(text: str) -> tuple[str, str]:
    """What it is called, and the last side of a chain."""
    parts = outside(text, r"(?<![<>=!])=(?!=)|~|\bpropto\b|->")
    return parts[0] if len(parts) > 1 else "", parts[-1].rstrip(".")


def items(text: str) -> list[str]:
    """Those of a tuple, a list or an interval, or the text alone."""
    bracketed = len(outside(text, r"(?<=.)(?=.)")) == 1 and text[:1] in "([{"
    return clauses(text[1:-1]) if bracketed else [text]


def _interval(text: str) -> list[str]:
    if "+-" in text:
        return [text.replace("+-", sign) for sign in "-+"]
    sides = outside(text, "<=?")
    return [sides[0], sides[4]] if len(sides) == 5 else items(outside(text, r"\bin\b")[-1])


def _ambiguous(fields: list[str]) -> InputError:
    return InputError(f"the answer has several fields ({', '.join(fields)}), so give `mine` as a table by field")


def by_field(mine: Any, setting: Setting) -> dict[str, str]:
    fields = list(setting.answer.fields or setting.values or setting.ask.targets(setting.model))

    def spelt(value: Any) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(spelt, value))}]"
        text = plain(value) if isinstance(value, Basic | bool) else str(value)
        text = re.sub(r"(\d+(?:\.\d+)?)\s*\\?%", lambda m: f"{Decimal(m[1]).scaleb(-2):f}", text)
        return normalise(text).replace(BREAK, " ")

    if isinstance(mine, dict) and mine:
        return {
            str(name): _sides(spelt(value))[1] if name != "reject" else spelt(value) for name, value in mine.items()
        }
    statements = [_sides(part) for part in clauses(spelt(mine) if mine != {} else "")]
    named = [(head, body) for head, body in statements if head]
    if not statements:
        raise InputError("`mine` is empty")
    head, text = named[0] if named else statements[0]  # what follows is a range, such as `y > 0`
    if "lower" in fields and "upper" in fields and len(ends := _interval(text)) == 2:
        return dict(zip(("lower", "upper"), ends, strict=True))
    if len(fields) > 1 and "per-parameter" in setting.traits:
        return _several(named, text, fields, setting)
    called_law = re.fullmatch(r"[A-Z]\w*\s*\(.*\)", text) and len(items(text[text.index("(") :])) > text.startswith(
        "Gamma"
    )
    if called_law and (setting.answer.density is not None or "law" in fields):
        return {"law": text}
    if setting.find == "sufficient" and not named and len(statements) > 1:
        text = f"[{', '.join(body for _, body in statements)}]"
    called = {name: body for said, body in named for name in fields if re.search(HEADS.get(name, "$^"), said)}
    if setting.find == "likelihood" and not called:
        called = {"loglikelihood" if re.search(r"\b(log|ln)\b", text) else "likelihood": text}
    main = fields[:1] if len(fields) == 1 else [name for name in MAIN if name in fields]
    if setting.find == "test":
        return {"reject" if re.search("[<>]", text) else "p_value" if head.startswith("p") else "statistic": text}
    main = main or ["variance"] * (setting.find == "asymptotic")
    if not (called or main):
        raise _ambiguous(fields)
    return called or {main[0]: text}


def _several(named: list[tuple[str, str]], text: str, fields: list[str], setting: Setting) -> dict[str, str]:
    """A matrix, a tuple with one entry for each parameter, or one equation for each."""
    scale, bracket, rest = text.partition("[[")
    theta, entries = [p.name for p in setting.model.parameters], items(bracket + rest or text)
    scale = scale.strip(" *") if bracket and scale.strip() else "1"
    if setting.find == "fisher" and len(entries) == len(theta) == len(items(entries[0])):
        found = {
            f"{p},{q}": f"({scale})*({e})"
            for p, line in zip(theta, entries, strict=True)
            for q, e in zip(theta, items(line), strict=False)
        }
        return found
    if len(entries) == len(fields):
        return dict(zip(fields, entries, strict=True))
    found = {
        name: body for head, body in named for name in fields if re.search(rf"\b{name.removesuffix('^2')}(\b|_)", head)
    }
    if not found:
        raise _ambiguous(fields)
    return found
