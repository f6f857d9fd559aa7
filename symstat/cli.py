"""The `symstat` command."""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.shell_completion import get_completion_class

from .api.arguments import suggest
from .api.model import Model
from .api.result import Result
from .api.table import COMMON, EVERY, LINEAR
from .core.errors import InputError
from .core.steps import Step
from .laws.catalogue import CATALOGUE
from .report import documents, text
from .report.documents import Style
from .report.escapes import printable
from .report.pages import DETAILS
from .report.solution import Problem
from .sheet import data_files, read_sheet, read_text, solve_problem
from .usage import EXAMPLES, OPTIONS

FILE = click.Path(dir_okay=False, path_type=Path)
FORMS = [form for form in documents.FORMATS.values() if form != "pdf"]
# fmt: off
OUTPUT = [
    click.Option(["-o", "--output"], type=FILE, help=f"A file, of the kind: {' '.join(documents.FORMATS)}."),
    click.Option(["--format", "form"], type=click.Choice(FORMS), default="text", help="For standard output."),
    click.Option(["--detail"], type=click.Choice(DETAILS), help="How much of each solution is shown (full)."),
    click.Option(["--title"], help="Of the report."),
    click.Option(["--author"], help="Of the report."),
    click.Option(["--fragment"], is_flag=True, default=None, help="LaTeX with no preamble, to \\input."),
    click.Option(["--templates"], type=click.Path(file_okay=False), help="A folder of your own templates."),
    click.Option(["--verify/--no-verify"], default=None, help="Whether to check each answer numerically (the default)."),
    click.Option(["--timeout"], type=float, help="Seconds for one question (10)."),
]
MODEL = [
    click.Argument(["model"]),
    click.Option(["--known"], help="Symbols that are constants."),
    click.Option(["--parameters"], help="Other coordinates, as 'eta = log(p)'."),
    click.Option(["--covariates"], help="Symbols with a known value for each observation."),
    click.Option(["--censored"], help="Where only the fact is seen, as 'x > c'."),
    click.Option(["--n", "-n"], type=int, help="The sample size."),
    click.Option(["--m", "-m"], type=int, help="The size of a second sample."),
]
# fmt: on


class _Group(click.Group):
    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in self.commands and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(printable(f"`{args[0]}` is not a command; {suggest(args[0], self.commands)}"))
        formulas = [f" {a}" if re.match(r"-[^-].*[(^*/]", a) else a for a in args]  # a minus sign is no option
        return super().resolve_command(ctx, formulas)

    def invoke(self, ctx: click.Context) -> Any:
        getattr(sys.stdout, "reconfigure", dict)(encoding="utf-8")
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(printable(f"Error: {error}"), err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            ctx.exit(130)  # click would exit with 1, which says that an answer is wrong


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="symstat")
def main() -> None:
    """Checked, step-by-step derivations for mathematical statistics.

    Example: symstat derive "Poisson(lambda)"
    """


def _style(options: dict[str, Any], **defaults: Any) -> Style:
    """Takes the options about the report out of the others."""
    found = {key: options.pop(key, None) for key in vars(Style())}
    return Style(**defaults | {key: value for key, value in found.items() if value is not None})


def _deliver(problems: list[Problem], output: Path | None, form: str | None, style: Style) -> None:
    results = [r for p in problems for r in p.results]
    if output:
        for i, problem in enumerate(problems, 1):
            faults = {r.reason: r for r in problem.results[::-1] if r.status in ("error", "unsolved")}
            for r in reversed(faults.values()):
                click.echo(
                    printable(f"problem {i}, " * (len(problems) > 1) + f"{r.find}: {r.status}: {r.reason}"), err=True
                )
        if any(r.status != "error" for r in results):
            documents.write(problems, output, style)
    elif form:
        click.echo(documents.render(problems, form, style), nl=False)
    unsure = any(r.status == "unsolved" or (r.verdict and not r.verdict.correct) for r in results)
    sys.exit(2 if any(r.status == "error" for r in results) else int(unsure))


def _command(name: str, about: str, keys: list[str], run: Callable[[Model, dict[str, Any]], Iterable[Result]]) -> None:
    def callback(model: str, output: Path | None, form: str, **options: Any) -> None:
        style, given = _style(options), {k: v for k, v in options.items() if v is not None}
        asked = {k: given.pop(k) for k in keys if k in given}
        if re.match(r"\s*[\w,^()]+\s*:", asked.get("mine", "")):
            asked["mine"] = {k.strip(): v for k, _, v in (part.partition(":") for part in asked["mine"].split(";"))}
        documents.protect(output, asked.get("data"), asked.get("working"))
        if "working" in asked:
            asked["working"] = read_text(asked["working"])
        done, seen = list[Result](), dict[Step, str]()
        for result in run(Model(model, **given), asked):  # the terminal shows each as it ends
            if (
                form == "text"
                and not output
                and not (done and result.status == "error" and result.reason == done[-1].reason)
            ):
                click.echo(text.terminal(result, not done, style.detail, seen))
            done.append(result)
        _deliver([Problem("", done)], output, form if form != "text" else None, style)

    def option(key: str) -> click.Parameter:
        if key == "working":
            return click.Argument([key], type=FILE)
        methods = " ".join(
            dict.fromkeys(m for table in (EVERY, LINEAR) if name in table for m in table[name].methods.split())
        )
        return click.Option(
            [f"--{key}"], is_flag=key in ("hint", "plot"), default=None, help=OPTIONS.get(key, f"One of: {methods}.")
        )

    example = f"\b\nExample: symstat {name} {EXAMPLES[name]}"
    main.add_command(
        click.Command(name, None, callback, [*MODEL, *map(option, keys), *OUTPUT], f"{about}\n\n{example}")
    )


_command(
    "derive",
    "The standard questions, all at once.",
    ["data", "column", "at"],
    lambda model, given: model.derive(**given),
)
for _find, _question in EVERY.items():
    _common = ["data", "at", "assume", "hint"] if _find == "check" else [key for key in COMMON if key != "name"]
    _command(
        _find,
        f"{_question.title}.",
        [*_question.takes, *_common],
        lambda model, given, find=_find: [model.answer(find, given)],  # type: ignore[misc]
    )


@main.command(params=[click.Argument(["sheet"], type=click.Path(path_type=Path)), *OUTPUT])
@click.option("--questions", type=FILE, help="Also write the questions alone to this file.")
def solve(sheet: Path, output: Path | None, questions: Path | None, form: str, **options: Any) -> None:
    """Solve a problem sheet.

    Example: symstat solve homework.toml -o solutions.pdf --questions homework.pdf
    """
    content = read_sheet(sheet)
    style = _style(options, title=str(content.get("title", "")), author=str(content.get("author", "")))
    inputs = [sheet, *(sheet.parent / name for name in data_files(content))]
    documents.protect(output, *inputs)
    documents.protect(questions, output, *inputs)
    overrides = {k: v for k, v in options.items() if v is not None}
    with click.progressbar(content["problem"], file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        problems = [solve_problem(problem, sheet.parent, **overrides) for problem in bar]
    if questions and any(r.status != "error" for p in problems for r in p.results):
        documents.write(problems, questions, replace(style, detail="questions"))
    _deliver(problems, output, form, style)


@main.command()
def laws() -> None:
    """List the named laws.

    Example: symstat laws
    """
    for entry in sorted(CATALOGUE.values(), key=lambda e: e.name):
        others = "".join(f" [{word}=]" for word in entry.other)
        click.echo(f"{entry.name}({', '.join(entry.arguments)}){others}\n    {entry.line}")


@main.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that makes a shell complete commands and options.

    Example: eval "$(symstat completion bash)"
    """
    kind = get_completion_class(shell)
    assert kind is not None
    click.echo(kind(main, {}, "symstat", "_SYMSTAT_COMPLETE").source())
