"""Whole reports: text, JSON, Markdown, HTML, LaTeX and PDF."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.plot import Plot
from ..core.steps import Step
from . import escapes
from .escapes import printable
from .figures import drawn
from .pages import DETAILS, shaped
from .solution import Problem, Solution
from .text import as_json, terminal

FORMATS = {".pdf": "pdf", ".tex": "latex", ".html": "html", ".md": "markdown", ".json": "json", ".txt": "text"}
TEMPLATES = {"latex": "report.tex.j2", "html": "report.html.j2", "markdown": "report.md.j2"}
MARKDOWN = "markdown-raw_html-raw_tex-raw_attribute-smart-citations-yaml_metadata_block"


@dataclass(frozen=True)
class Style:
    title: str = ""
    author: str = ""
    detail: str = "full"
    fragment: bool = False  # LaTeX with no preamble
    templates: str | Path | None = None  # a folder whose files take the place of symstat's own

    def __post_init__(self) -> None:
        if self.detail not in DETAILS:
            raise InputError(f"`detail` is one of: {', '.join(DETAILS)}")
        if self.templates is not None and not Path(self.templates).is_dir():
            raise InputError(f"{self.templates} is not a folder of templates")


def _sentence(tex: str) -> str:
    """A step's text as HTML."""
    parts = re.split(r"(?<!\\)\$", tex)
    return "".join(escapes.mathml(part) if i % 2 else html.escape(_words(part)) for i, part in enumerate(parts))


def _words(tex: str) -> str:
    return re.sub(r"\\([%&_#{}$])", r"\1", tex)


@cache
def _templates(folder: str | Path | None) -> Any:
    import jinja2
    from jinja2.sandbox import SandboxedEnvironment

    loaders = [jinja2.FileSystemLoader(folder)] if folder else []
    environment = SandboxedEnvironment(
        loader=jinja2.ChoiceLoader([*loaders, jinja2.PackageLoader("symstat_templates", ".")]),
        trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined,
        block_start_string="((*", block_end_string="*))", variable_start_string="(((", variable_end_string=")))",
        comment_start_string="((=", comment_end_string="=))",
    )  # fmt: skip
    environment.filters |= {
        "tex": escapes.latex_text, "md": escapes.markdown_text, "html": escapes.html_text,
        "tex_words": escapes.latex_words, "md_words": escapes.markdown_words, "html_words": lambda text: html.escape(printable(text)),
        "mathml": lambda tex: escapes.mathml(tex, True), "sentence": _sentence,
    }  # fmt: skip
    return environment


def _embedded(plot: Plot, form: str) -> str:
    return f"data:image/{'svg+xml' if form == 'svg' else form};base64,{b64encode(drawn(plot, form)).decode()}"


def _filled(name: str, style: Style, **values: Any) -> str:
    try:
        return _templates(style.templates).get_template(name).render(title=style.title, author=style.author, **values)
    except Exception as error:  # a user's template can fail in any way
        if style.templates is None:
            raise
        raise InputError(f"the template {getattr(error, 'name', None) or name} is faulty: {error}") from None


def _heading(name: str, below: str, rule: str) -> str:
    lines = [line for line in (name, rule * len(name), below) if line]
    return printable("\n".join(lines) + "\n\n") if lines else ""


def render(
    problems: list[Problem], form: str, style: Style | None = None, image: Callable[[Plot], str] | None = None
) -> str:
    """`image` gives the address of a plot. Without it, HTML and Markdown hold their plots, and LaTeX has none."""
    style = style or Style()
    try:
        return _rendered(problems, form, style, image)
    except Exception as error:
        if isinstance(error, InputError) or os.environ.get("SYMSTAT_DEBUG"):
            raise
    mended = [replace(p, results=[_or_unprinted(r, form, style) for r in p.results]) for p in problems]
    return _rendered(mended, form, style, image)


def _or_unprinted(result: Solution, form: str, style: Style) -> Solution:
    """One result that cannot be printed never costs the rest."""
    try:
        _rendered([Problem("", [result])], form, style, None)
    except Exception as error:
        return Solution(
            result.find, result.title, "unsolved", f"the result could not be printed ({type(error).__name__})"
        )
    return result


def _rendered(problems: list[Problem], form: str, style: Style, image: Callable[[Plot], str] | None) -> str:
    if form == "json":
        if style.detail == "questions":
            raise InputError("JSON always holds the answers; write the questions alone in another format")
        return (
            json.dumps(
                {"problems": [{"name": p.name, "results": [as_json(r) for r in p.results]} for p in problems]}, indent=1
            )
            + "\n"
        )
    if form == "text":
        heads = [_heading(p.name, p.statement, "=") for p in problems]
        return _heading(style.title, style.author, "#") + "\n".join(
            head + "\n".join(terminal(r, not i, style.detail, seen) for i, r in enumerate(p.results))
            for head, p, seen in zip(heads, problems, (dict[Step, str]() for _ in problems), strict=True)
        )
    name = "problems.tex.j2" if form == "latex" and style.fragment else TEMPLATES[form]
    image = image or (lambda plot: "" if form == "latex" else _embedded(plot, "svg" if form == "html" else "png"))
    text = _filled(name, style, problems=shaped(problems, style.detail), image=image)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def _with_files(problems: list[Problem], form: str, style: Style, stem: str, kind: str) -> tuple[str, dict[str, bytes]]:
    files: dict[str, bytes] = {}

    def image(plot: Plot) -> str:
        files[name := f"{re.sub('[^A-Za-z0-9]+', '-', stem)}-plot{len(files) + 1}.{kind}"] = drawn(plot, kind)
        return name

    return render(problems, form, style, image), files


def _by_tex(folder: Path, program: str) -> bytes:
    run = subprocess.run(
        [program, "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "report.tex"],
        cwd=folder, capture_output=True, text=True, errors="replace",
    )  # fmt: skip
    if run.returncode:
        fault = next((line for line in run.stdout.splitlines() if line.startswith("!")), "no message")
        raise InputError(
            f"pdflatex failed ({fault}); check the mathematics in titles and statements, or write a .tex file"
        )
    return (folder / "report.pdf").read_bytes()


def _columns(table: re.Match[str]) -> str:
    """Pandoc turns a table into alternate right and left columns with no gaps; every second one is left empty."""
    rows = ("& " + row.replace("&", r"& & \quad") for row in table[1].split("\\\\"))
    return r"\begin{aligned}" + "\\\\".join(rows) + r"\end{aligned}"


def _by_typst(folder: Path, style: Style) -> bytes:
    import pypandoc
    import typst

    try:
        source = re.sub(
            r"\\begin\{array\}\{[lcr]+\}(.*?)\\end\{array\}", _columns, (folder / "report.md").read_text("utf-8")
        )
        body = pypandoc.convert_text(source, "typst", MARKDOWN, extra_args=["--sandbox", "--fail-if-warnings"])
        (folder / "report.typ").write_text(_filled("page.typ.j2", style) + "\n" + body, "utf-8")
        return typst.compile(str(folder / "report.typ"), root=str(folder))
    except RuntimeError as error:
        raise InputError(
            f"the PDF could not be typeset ({printable(str(error))[:200]}); check the mathematics in titles and statements"
        ) from None


def _pdf(problems: list[Problem], style: Style) -> bytes:
    program = shutil.which("pdflatex")
    if not program and not (find_spec("pypandoc") and find_spec("typst")):
        raise InputError(
            "a PDF needs `pdflatex`, or symstat's `pdf` extra; install one, or write an .html or .tex file"
        )
    whole = Style(style.title, style.author, style.detail, False, style.templates)
    text, files = _with_files(
        problems, "latex" if program else "markdown", whole, "report", "pdf" if program else "svg"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (files | {"report.tex" if program else "report.md": text.encode()}).items():
            Path(folder, name).write_bytes(content)
        return _by_tex(Path(folder), program) if program else _by_typst(Path(folder), style)


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"the output's name must end in one of: {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def write(problems: list[Problem], path: Path, style: Style) -> None:
    """The file is replaced only once its new content is whole. The plots of a LaTeX file are written beside it."""
    form, files = format_of(path), dict[str, bytes]()
    if form == "latex":
        text, files = _with_files(problems, form, style, path.stem, "pdf")
        files[path.name] = text.encode()
    else:
        files[path.name] = _pdf(problems, style) if form == "pdf" else render(problems, form, style).encode()
    try:
        for name, content in files.items():
            target = os.path.realpath(path.with_name(name))  # a link stays a link
            with tempfile.TemporaryDirectory(dir=os.path.dirname(target)) as folder:
                Path(folder, name).write_bytes(content)
                os.replace(Path(folder, name), target)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None


def _same(path: Path, other: str | Path) -> bool:
    try:
        return os.path.realpath(path) == os.path.realpath(other) or path.samefile(other)
    except (OSError, ValueError):  # one is not there, or is numbers and no name
        return False


def protect(output: Path | None, *others: str | Path | None) -> None:
    """Refuses an output that would overwrite one of the other files."""
    if output:
        format_of(output)
        if any(other and _same(output, other) for other in others):
            raise InputError(f"{output} is an input, or another output; write to another file")
