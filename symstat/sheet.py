"""Problem sheets: TOML in, results out. One bad problem never costs the rest."""

import re
import tomllib
from pathlib import Path
from typing import Any

import click

from .api.arguments import as_text, suggest
from .api.model import Model
from .api.result import Result
from .core.errors import InputError
from .notation.tokens import shown
from .report.solution import Problem

LARGEST = 20 * 2**20
OPTIONS = ("known", "parameters", "covariates", "censored", "n", "m", "verify", "timeout")
SHARED = ("data", "column", "at")  # that a problem gives to each of its questions
PROBLEM_KEYS, SHEET_KEYS = ("name", "statement", "model", "ask", *SHARED, *OPTIONS), ("title", "author", "problem")
ESCAPED = re.compile(r"[\b\f]|\t(heta|au|ilde|imes|ext|o\b)")  # what TOML makes of "\beta", "\frac" and "\theta"


def _table(value: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): item for key, item in value.items()}


def read_text(path: Path) -> str:
    """Of a file, or of standard input for `-`."""
    try:
        with click.open_file(path, "rb") as stream:
            if len(content := stream.read(LARGEST + 1)) > LARGEST:
                raise InputError(f"{path.name} is over the limit of {LARGEST // 2**20} MB")
        return content.decode("utf-8-sig").replace("\u00a0", " ")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path.name} is not UTF-8 text; save it with that encoding") from None


def read_sheet(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        sheet = _table(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not valid TOML: {error}. Text needs straight quotes, and LaTeX needs 'single' ones"
        ) from None
    if strangers := sheet.keys() - set(SHEET_KEYS):
        raise InputError(
            f"{path.name}: {shown(min(strangers))} is not a key of a sheet; {suggest(min(strangers), SHEET_KEYS)}"
        )
    problems = sheet.get("problem", [])
    problems = [problems] if isinstance(problems, dict) else problems
    if not isinstance(problems, list) or not problems or not all(isinstance(p, dict) for p in problems):
        raise InputError(f"{path.name} has no problem; start each with a line `[[problem]]`")
    return sheet | {"problem": [_table(p) for p in problems]}


def data_files(sheet: dict[str, Any]) -> list[str]:
    asks = [a for p in sheet["problem"] for a in (p["ask"] if isinstance(p.get("ask"), list) else [p.get("ask")])]
    tables = [_table(t) for t in (*sheet["problem"], *asks) if isinstance(t, dict)]
    return [t["data"] for t in tables if isinstance(t.get("data"), str)]


def solve_problem(problem: dict[str, Any], folder: Path, **overrides: Any) -> Problem:
    name, statement, asks = as_text(problem.get("name", "")), as_text(problem.get("statement", "")), problem.get("ask")
    entries = [
        _table(a) if isinstance(a, dict) else {"find": a}
        for a in (asks if isinstance(asks, list) else [asks] * bool(asks))
    ]
    try:
        if strangers := problem.keys() - set(PROBLEM_KEYS):
            raise InputError(
                f"{shown(min(strangers))} is not a key of a problem; {suggest(min(strangers), PROBLEM_KEYS)}"
            )
        if "model" not in problem:
            raise InputError("the problem needs a `model`")
        if asks is not None and not entries:
            raise InputError("`ask` is empty; name a question, or leave it out for the standard ones")
        for key, value in (item for table in (problem, *entries) for item in table.items()):
            if isinstance(value, str) and ESCAPED.search(value):
                raise InputError(
                    f"{shown(key)} has LaTeX in double quotes, which lose its backslashes; use 'single' ones"
                )
        model = Model(problem["model"], **{k: problem[k] for k in OPTIONS if k in problem} | overrides)
    except InputError as error:
        finds = [str(entry.get("find", "")) for entry in entries] or ["model"]
        return Problem(name, [Result(find, find, "error", str(error)) for find in finds], statement)
    model.folder, shared = folder, {key: problem[key] for key in SHARED if key in problem}
    results = (
        [model.answer(str(entry.pop("find", "")), shared | entry) for entry in entries]
        if asks is not None
        else list(model.derive(**shared))
    )
    return Problem(name, results, statement)
