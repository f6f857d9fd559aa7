"""Steps as LaTeX and as plain text, and results for the terminal and for JSON."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Any

import numpy as np
from sympy import Basic, Expr

from ..core.nodes import Law
from ..core.steps import Step, Tex, Text, figure
from ..core.tidy import size
from ..marking.verdict import Mark
from ..notation.pretty import pretty
from ..notation.printer import latex, plain
from ..notation.tokens import LETTERS
from .escapes import latex_words, printable
from .solution import Solution

WORDS = {name: letter for letter, name in LETTERS.items()} | {
    "ell": "ℓ", "partial": "∂", "sum": "∑", "prod": "Π", "le": "≤", "ge": "≥", "sim": "~", "propto": "∝", "mid": "|",
    "to": "→", "infty": "∞", "cdot": "·", "nabla": "∇", "top": "T", "quad": "  ", "dots": "...", "left": "", "right": "",
    "text": "", "mathrm": "", "mathbb": "", "mathbf": "", "mathcal": "", "operatorname": "", "in": "∈", "ne": "≠", "times": "×",
    "varepsilon": "ε", "varphi": "φ", "lVert": "‖", "rVert": "‖", "colon": ":", "sqrt": "√", "int": "∫", "iff": "⇔", "pm": "±",
    "Rightarrow": "⇒", "approx": "≈", "qquad": "   ",
}  # fmt: skip
SHORT_END = 24  # the size of an end of an interval that shares its line with the other
MOST_FIGURES = 25  # of a vector, in print

MARKS = {"hat": "\u0302", "tilde": "\u0303", "bar": "\u0304"}


def _fill(item: Any, template: Callable[[str], str], printer: Callable[[Any], str]) -> str:
    if isinstance(item, tuple | list):
        return ", ".join(_fill(part, template, printer) for part in item)
    if isinstance(item, Text):
        return latex_words(item) if printer is latex else item
    if not isinstance(item, Tex):
        return printer(item)
    first, *rest = template(item.template).split("#")
    return first + "".join(_fill(part, template, printer) + after for part, after in zip(item.parts, rest, strict=True))


def _untex(template: str) -> str:
    text = re.sub(
        r"\\begin\{pmatrix\}(.*)\\end\{pmatrix\}",
        lambda m: "[" + m[1].replace(r" \\", ";").replace(" &", ",") + "]",
        template,
    )
    text = re.sub(
        r"\\begin\{array\}\{\w+\}(.*)\\end\{array\}", lambda m: m[1].replace(r" \\", "\n   ").replace(" &", " |"), text
    )
    text = re.sub(
        r"\\frac\{((?:[^{}]|\{[^{}]*\})*)\}\{([^{}]*)\}",
        lambda m: "/".join(f"({p})" if p == "#" or re.search(" [-+] ", p) else p for p in m.groups()),
        re.sub(r"\^\{([^{}]{2,})\}", r"^(\1)", text),
    )
    text = re.sub(r"\\wide(hat|tilde)\{#\}", r"\1(#)", re.sub(r"\\(sum|prod)_(\{i=1\}|i)", r"\\\1 ", text))
    text = re.sub(r"\\(hat|tilde|bar) ?(\{#\}|\\[a-zA-Z]+|\w)", lambda m: m[2] + MARKS[m[1]], text)
    text = re.sub(
        r"\\([A-Za-z]+)",
        lambda m: WORDS.get(m[1], m[1]),
        re.sub(r"\^\\top ?", "'", text).replace("^2", "²").replace(r"\partial ", "∂"),
    )
    return re.sub(r"(?<!\\)[{}]|\$|\\(?=[{}])", "", re.sub(r"\\[, ]", " ", text))


def as_latex(item: Any) -> str:
    return _fill(item, lambda template: template, latex)


def as_plain(item: Any) -> str:
    return _fill(item, _untex, plain)


def as_unicode(item: Any) -> str:
    return re.sub(r"∑( ?\^\S+)?", "Σ", _fill(item, _untex, pretty))


def chain(step: Step, show: Callable[[Any], str]) -> list[str]:
    return list(dict.fromkeys(show(side) for side in step.sides))


def cited(steps: tuple[Step, ...], part: str, seen: dict[Step, str]) -> Iterator[Step]:
    """What an earlier part has shown is cited, from its last formula on. `seen` learns the rest."""
    for source, group in groupby(steps, lambda step: seen.setdefault(step, part)):
        run = list(group)
        if source == part or len(run) == 1 and not run[0].sides:
            yield from run
            continue
        start = max((i for i, step in enumerate(run) if step.sides), default=0)
        first, *rest = run[start:]
        ends = tuple(dict.fromkeys((*first.sides[:1], *first.sides[-1:])))
        alone = len(first.sides) > 1 and not first.text.parts  # else its sentence says where it holds, or what it is
        yield Step(Tex("From #,", Text(source)) if alone else Tex("Recall #. #", Text(source), first.text), ends)
        yield from rest


def shown_steps(result: Solution, part: str, seen: dict[Step, str], detail: str) -> Iterable[Step]:
    if detail == "answers":
        return [step for step in result.steps if step.caveat]
    return () if detail == "questions" else cited(result.steps, part, seen)


def reading(result: Solution) -> str:
    return " ".join(
        f"{as_plain(s.text)} {' = '.join(chain(s, as_plain))}".strip() for s in (*result.opening, *result.asked)
    )


def _in_the_box(result: Solution) -> dict[str, Any]:
    """The numbers that stand beside their formulas."""
    return {
        name: figure(v)
        for name, v in result.value.items()
        if isinstance(v, float) and np.isfinite(v) and isinstance(result.answer.get(name), Expr)
    }


def _claim(label: Tex, value: Any, number: Any) -> Tex:
    related = label.template.endswith(("propto", r"\le", "if}", r"\sim", r"\to"))
    if isinstance(value, bool):
        return Tex(rf"#\text{{: {'yes' if value else 'no'}}}", label)
    joiner = (
        r"\ "
        if related
        else r"\text{: }"
        if label.template.startswith(r"\text") and isinstance(value, Law)
        else r" \sim "
        if isinstance(value, Law)
        else " = "
    )
    shown = Tex(r"\left(#\right)", value) if isinstance(value, list) and len(value) > 1 else value
    new = number is not None and not getattr(value, "is_Integer", False) and number != value
    return Tex(f"#{joiner}#" + " = #" * new, label, shown, *[number] * new)


def stated(result: Solution, show: Callable[[Any], str]) -> list[str]:
    """One line for each field, and one for the two ends of an interval."""
    fields, numbers = result.answer | result.shown, _in_the_box(result)
    labels = {name: Tex(rf"\text{{{name.replace('_', ' ')}}}") for name in fields} | result.labels
    if all(isinstance(e := fields.get(k), Expr) and size(e) < SHORT_END for k in ("lower", "upper")):
        for part in (fields, numbers):
            if "lower" in part and "upper" in part:
                part["lower"] = Tex(r"\left[#,\ #\right]", part["lower"], part.pop("upper"))
        labels["lower"] = Tex(r"\text{interval}")
    return [show(_claim(labels[name], value, numbers.get(name))) for name, value in fields.items()]


def limits(result: Solution) -> list[Basic]:
    """Where the answer holds."""
    return [*([result.support] if result.support is not None else []), *result.conditions]


def marks(result: Solution) -> tuple[Mark, ...]:
    return result.verdict.lines if result.verdict else ()


def note(mark: Mark) -> str:
    return "; it should read ".join(filter(None, (mark.remark, mark.corrected)))


def _figure(value: Any) -> str:
    if isinstance(value, dict | list):
        items = (
            [f"{k}: {_figure(v)}" for k, v in value.items()]
            if isinstance(value, dict)
            else list(map(_figure, value[:MOST_FIGURES]))
        )
        return f"({', '.join(items + ['...'] * (len(value) > len(items)))})"
    return f"{value:.6g}" if isinstance(value, float) else str(value).lower()


def remarks(result: Solution) -> list[str]:
    """Plain sentences that follow the answer."""
    lines = (
        [
            f"{result.status.capitalize().replace('None', 'There is none').replace('Unsolved', 'Not solved')}: {result.reason}."
        ]
        if result.reason
        else []
    )
    lines += [
        f"{name}: {'does not exist' if why['status'] == 'none' else 'not found'}, as {why['reason']}."
        for name, why in result.missing.items()
    ]
    if others := [
        f"{k} = {_figure(v)}" for k, v in result.value.items() if k != "reject" and k not in _in_the_box(result)
    ]:
        lines.append(f"For the given values: {', '.join(others)}.")
    if isinstance(result.value.get("reject"), bool):
        lines.append(f"The null hypothesis is {'' if result.value['reject'] else 'not '}rejected.")
    if result.verdict:
        lines.append(str(result.verdict))
    return lines


def check_line(result: Solution, detail: str) -> str:
    """Only the full detail says that all is well; that nothing was checked is said wherever the answer is."""
    if result.status == "implicit" and result.value and detail == "full":
        return "These numbers were computed numerically, and not checked another way."
    if result.status != "solved" or not result.answer or detail == "questions":
        return ""
    if not result.checks:
        return "The numerical check was turned off."
    if detail != "full" and result.checks[0]["passed"]:
        return ""
    (check,) = result.checks
    if not check["passed"]:
        return "Not checked: the numerical check decided nothing."
    formulas = [name for name, e in result.answer.items() if isinstance(e, Expr) and not isinstance(e, Law)]
    left = [name.replace("_", " ") for name in formulas if name not in (*check["fields"], "pivot", "rate")]
    return f"Checked numerically ({check['method']})" + f", except for: {', '.join(left)}" * bool(left) + "."


def terminal(result: Solution, opening: bool = True, detail: str = "full", seen: dict[Step, str] | None = None) -> str:
    def lines(steps: Iterable[Step]) -> list[str]:
        pairs = ((as_unicode(s.text), " = ".join(chain(s, as_unicode))) for s in steps)
        return [line for text, display in pairs for line in (text, display and f"    {display}") if line]

    parts = [*lines(result.opening), ""] if opening and result.opening else []
    parts += [result.title, "-" * len(result.title), *lines(result.asked)]
    if detail != "questions":
        seen = {} if seen is None else seen
        again = sum(name.startswith(f'"{result.title}') for name in set(seen.values()))
        name = f'"{result.title}"' + f" ({again + 1})" * bool(again)
        parts += lines(shown_steps(result, name, seen, detail))
        parts += [f"{m.line:>3} {m.mark:<15}{m.text}" + f"\n{'':19}^ {note(m)}" * bool(note(m)) for m in marks(result)]
        parts += [f"  >> {line}" for line in stated(result, as_unicode)]
        parts += [f"     for {as_unicode(limits(result))}"] * bool(limits(result))
        parts += [
            *remarks(result),
            *["The plot is in the report: add `-o FILE`."] * bool(result.plot),
            check_line(result, detail),
        ]
    return printable("\n".join(parts).rstrip()) + "\n"


def _typed(value: Any) -> Any:
    if isinstance(value, list):
        return [_typed(v) for v in value]
    return plain(value) if isinstance(value, Basic) else value


def as_json(result: Solution) -> dict[str, Any]:
    return {
        "find": result.find,
        "status": result.status,
        "reason": result.reason,
        "reading": reading(result),
        "answer": {name: _typed(value) for name, value in result.answer.items()},
        "support": _typed(result.support),
        "value": {
            name: str(v) if isinstance(v, float) and not np.isfinite(v) else v for name, v in result.value.items()
        },
        "conditions": _typed(list(result.conditions)),
        "missing": result.missing,
        "steps": [{"text": as_plain(s.text), "latex": " = ".join(chain(s, as_latex))} for s in result.steps],
        "checks": list(result.checks),
        "verdict": result.verdict and asdict(result.verdict) | {"lines": [asdict(m) for m in result.verdict.lines]},
    }
