"""symstat: checked, step-by-step derivations for mathematical statistics."""

from .api.model import Model
from .api.result import Result, report
from .core.errors import InputError
from .laws.declare import declare
from .marking.verdict import Verdict

__all__ = ["InputError", "Model", "Result", "Verdict", "declare", "report"]
