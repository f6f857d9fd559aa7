"""What marking says, and what it works from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..core.answer import Answer, Ask
from ..core.domain import Domain
from ..core.evaluate import Point
from ..core.model import Declared
from ..notation.vocabulary import Scope


@dataclass(frozen=True)
class Mark:
    """One line of a working."""

    line: int
    text: str
    mark: str  # right, wrong, follows, not understood, or noted for prose, conditions and definitions
    remark: str = ""
    corrected: str | None = None


@dataclass(frozen=True)
class Verdict:
    correct: bool | None
    diagnosis: str
    slip: str | None = None  # a key of `slips.SLIPS`
    line: int | None = None  # of a working, the first wrong one
    lines: tuple[Mark, ...] = ()

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))

    def __str__(self) -> str:
        outcome = {True: "is right", False: "is wrong", None: "was not judged"}[self.correct]
        return f"Your {'working' if self.lines else 'answer'} {outcome}: {self.diagnosis}."


def combined(verdicts: list[Verdict]) -> Verdict:
    outcomes = {v.correct for v in verdicts} or {None}
    return Verdict(
        False if False in outcomes else None if None in outcomes else True,
        "; ".join(dict.fromkeys(v.diagnosis for v in verdicts)),
        next((v.slip for v in verdicts if v.slip), None),
    )


@dataclass(frozen=True)
class Setting:
    """A question as it was read and answered."""

    find: str
    model: Declared
    ask: Ask
    answer: Answer
    dom: Domain
    scope: Scope
    given: dict[str, Any]  # the arguments, as they were typed
    parse: Callable[[str], Any]
    oracle: Callable[..., Any]  # the checked result of another question on the same model
    check: Callable[..., None]  # the numerical check of this one
    traits: list[str]  # as in the table of questions
    data: Point = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)

    def again(self, find: str = "", **changes: Any) -> Any:
        """The same question with other arguments, or another with those that it takes."""
        return self.oracle(find or self.find, **self.given | changes)
