"""Arguments that do not go together. None is ever dropped in silence."""

from collections.abc import Collection
from typing import Any

from sympy import Basic, Symbol

from ..core.domain import Domain
from ..core.errors import InputError
from ..notation.printer import plain
from .table import Question

KINDS = dict.fromkeys(("hint", "plot"), (bool, "true or false")) | dict.fromkeys(("name", "field"), (str, "a word"))
EXCLUSIVE = (
    ("minimise", "maximise", "solve"),
    ("level", "size"),
    ("width", "power"),
    ("width", "size"),
    ("prior", "given"),
)


def refuse_conflicts(given: dict[str, Any]) -> None:
    for name, (kind, wanted) in KINDS.items():
        if name in given and not isinstance(given[name], kind):
            raise InputError(f"`{name}` must be {wanted}")
    for names in EXCLUSIVE:
        if len(both := [name for name in names if name in given]) > 1:
            raise InputError(f"`{both[0]}` does not go with `{both[1]}`; leave one of them out")


def refuse_narrowing(
    question: Question, given: dict[str, Any], facts: list[Basic], unknown: Collection[Symbol], dom: Domain
) -> None:
    """A question that ranges over the parameter space cannot have part of it assumed away."""
    for fact in facts if question.has("whole-space") or "prior" in given else ():
        if fact.free_symbols and fact.free_symbols <= set(unknown) and not dom.decide(fact):
            raise InputError(
                f"`{plain(fact)}` narrows the parameter space; put it in the model line, and not in `assume`"
            )
