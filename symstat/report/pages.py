"""Problems as the templates see them: paragraphs of LaTeX with `$` for mathematics, and displays cut into lines."""

from dataclasses import dataclass
from typing import Any

from ..core.steps import Step, Tex, changed
from .layout import LINE, Abbreviations, broken, width
from .solution import Problem, Solution
from .text import as_latex, chain, check_line, limits, marks, note, remarks, shown_steps, stated

DETAILS = ("questions", "answers", "steps", "full")


@dataclass(frozen=True)
class Paragraph:
    text: str
    display: list[str]


def _definitions(names: Abbreviations) -> list[Paragraph]:
    found: list[Paragraph] = []
    while names.fresh:
        name, part = names.fresh.pop(0)
        found.append(Paragraph("and" if found else "where", broken(as_latex(Tex("# = #", name, names(part))))))
    return found


def _paragraphs(step: Step, names: Abbreviations) -> list[Paragraph]:
    step = changed(step, names)
    display = " = ".join(chain(step, as_latex))
    return [Paragraph(as_latex(step.text), broken(display) if display else []), *_definitions(names)]


def _part(result: Solution, letter: str, detail: str, seen: dict[Step, str], names: Abbreviations) -> dict[str, Any]:
    solved = detail != "questions"
    asked = [p for step in result.asked for p in _paragraphs(step, names)]
    steps = [p for step in shown_steps(result, f"({letter})", seen, detail) for p in _paragraphs(step, names)]
    answers = stated(result, lambda item: as_latex(changed(item, lambda e: names(e, LINE - 24)))) if solved else []
    conditions = as_latex(changed(limits(result), names)) if answers else ""
    beside = bool(conditions) and len(answers) == 1 and width(answers[-1]) + width(conditions) < LINE - 10
    return {
        "letter": letter,
        "title": result.title,
        "steps": asked + steps,
        "answers": [broken(text, LINE - 3) for text in answers],
        "beside": conditions if beside else "",
        "below": [Paragraph(f"{'for' if len(answers) == 1 else 'These hold for'} ${conditions}$.", [])]
        * (bool(conditions) and not beside)
        + _definitions(names),
        "marks": [
            {"line": m.line, "text": m.text, "mark": m.mark * solved, "note": note(m) * solved} for m in marks(result)
        ],
        "remarks": remarks(result) if solved else [],
        "check": check_line(result, detail),
        "plot": result.plot if solved else None,
    }


def shaped(problems: list[Problem], detail: str) -> list[dict[str, Any]]:
    found = []
    for problem in problems:
        seen, names = dict[Step, str](), Abbreviations()
        opening = [p for r in problem.results[:1] for step in r.opening for p in _paragraphs(step, names)]
        letters = (chr(ord("a") + i % 26) * (1 + i // 26) for i in range(len(problem.results)))
        parts = [_part(r, letter, detail, seen, names) for r, letter in zip(problem.results, letters, strict=True)]
        found.append({"name": problem.name, "statement": problem.statement, "opening": opening, "parts": parts})
    return found
