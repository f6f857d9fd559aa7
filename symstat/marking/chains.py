"""A working, cut into prose and chains of formulas that are joined by =, ∝, ~ or an inequality."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from ..core.errors import InputError
from ..notation.tokens import BREAK, CAPITALS, GREEK
from ..notation.vocabulary import WORDS
from .spelling import spelt
from .typed import outside

MOST_LINES = 300
NAMED = "propto hat tilde int lim Var Cov Bias bias var cov MSE mse CRLB CRB Avar AVar avar MLE const constant Pr ell posterior SE se sd"
ENGLISH = "am an and me he go ok as at be by do ie if in is it my no of on or so to up us we the has its can not but our let get set now one are was new any eg wrt pdf cdf pmf mgf iid"  # fmt: skip
NOUNS = r"(?<![\w\\])(mean|median|order|sign|count|floor|quantile|choose|factorial|binomial|constant|posterior|MLE|CRLB|MSE|[Bb]ias)"
RELATION = r"(?<![<>=!])=(?![=>])|==|<=|>=|!=|->|[<>~]|\bpropto\b"
LABEL = r"(?i)^\W*(step|part|line|stage)\s*\(?\w{1,2}\b\)?\s*([-–—]+\s|[:.])?"
WORD = rf"[^\W\d_]{{2,}}(-(?!({'|'.join(GREEK)}|sqrt|mean|[xy]bar)\b)[^\W\d_]{{4,}})*('[a-z]+)?"
MISSPELT = r"=\s*[A-Za-z]+(\s*[*/^+]|\(|\s*$)"
JOINING = ", so and which thus hence then therefore this is gives ie"
HEADS = {  # what prose may call the left side
    r"posterior( distribution| density)?": "posterior", r"prior( density)?": "PRIOR", r"(?<!log )likelihood": "L",
    r"posterior mean": "CENTRE", r"bayes estimat\w+": "BAYES",
    r"crlb|(lower )?bound": "CRLB", r"asymptotic variance": "Avar", r"mle|maximum likelihood estimat\w+": "MLE",
    r"mse|mean squared error": "MSE", r"bias": "Bias", r"posterior variance": "SPREAD", r"posterior mode|map( estimat\w+)?": "MODE",
}  # fmt: skip


@dataclass(frozen=True)
class Side:
    line: int
    relation: str  # to the side before
    text: str


@dataclass
class Chain:
    lead: str  # the prose before it on its line, in lower case
    sides: list[Side] = field(default_factory=list)
    after: str = ""


def _is_prose(match: re.Match[str], names: set[str]) -> bool:
    word, before, after = match[0], match.string[: match.start()], match.string[match.end() :]
    letters = "|".join(sorted({*GREEK, *names, *"xXyneidl", "bar", "exp", "log", "sqrt"}, key=len, reverse=True))
    product = word.isascii() and re.fullmatch(f"({letters})+", word)
    if product and (before.endswith(tuple("{^*/+_" + BREAK)) or after.startswith(tuple("^*/}_" + BREAK))):
        return False
    before, called = before.rstrip(" " + BREAK), re.match(rf"[{BREAK}_]|\s?[(\[{{^']", after)
    if re.match(r"\s*=", after) and before.endswith((",", "(")) and before.count("(") > before.count(")"):
        return False  # a keyword of a law
    if word[0].lower() + word[1:] in ENGLISH.split() or not word.isascii() or re.search("[-']", word):
        return True
    if re.fullmatch(NOUNS, word) and not called:
        inside = before.endswith(tuple("+=*/")) or re.match(r"\s*>?=", after)
        return not inside or word.islower() and word != "constant"
    if word in WORDS and not called and re.search(r"(?i)\b(the|sample|take|taking|its|their)$", before):
        return True
    if word in (*WORDS, *GREEK, *CAPITALS, *names, *NAMED.split()) or before.endswith("_"):
        return False
    if (
        word[0].isupper()
        and re.match(rf"\d?{BREAK}?\s?\(", after)
        and re.search(r"(~|=|->|propto|\ba|is|;|^)$", before)
    ):
        return word.lower() in ("so", "then", "thus", "hence", "therefore", "step", "part")  # else a law
    return not product


def _balanced(text: str) -> str:
    """Without the brackets that belong to the prose around it."""
    opened: list[int] = []
    for i, c in enumerate(text):
        if c in "([{":
            opened.append(i)
        elif c in ")]}" and not opened:
            return text[:i] if text[:i].strip() else _balanced(text[i + 1 :])
        elif c in ")]}":
            opened.pop()
    if opened and re.search(r"[\w^*/+-]$", text[: opened[0]]):
        return text  # a formula with a word in it, which will not be understood
    if opened:
        return text[: opened[0]] if text[: opened[0]].strip() else _balanced(text[opened[0] + 1 :])
    return text


def _fragments(line: str, names: set[str]) -> Iterator[tuple[str, str]]:
    """Each run of mathematics, with all the prose before it."""
    prose, start = "", 0
    words = (m for m in re.finditer(WORD, line) if _is_prose(m, names))
    for word in [*words, None]:
        run = _balanced(re.sub(r"(^|;)\s*a\s*$", "", line[start : word.start() if word else None]))
        pieces = [p for part in outside(run, "[,;]")[::2] for p in _implications(part) if p.strip(BREAK + " .")]
        for piece in pieces:
            yield prose, piece.strip(BREAK + " ")
            prose += " ,"
        prose, start = (f"{prose} {word[0].lower()}", word.end()) if word else (prose, 0)
    yield prose, ""


def _implications(text: str) -> list[str]:
    """An arrow with an equation after it means "so". A bracket at the end with a relation in it is a remark."""
    text = re.sub(r"^\s*->", "", text)
    remark = re.fullmatch(r"(.*[^\s=+*/-])\s+\(([^()]*)\)\s*", text)
    if remark and len(outside(remark[2], "[<>=]")) > 1 and not re.search(r"(\b[A-Z]\w*|\b1)\W?$", remark[1]):
        return [*_implications(remark[1]), remark[2]]
    parts = outside(text, "->")
    return (
        parts[::2]
        if len(parts) > 1 and len(outside(parts[-1], "=|~")) > 1 and not re.match(r"N\w*\W*\(", parts[-1])
        else [text]
    )


def _logical(text: str) -> list[tuple[int, str]]:
    """The lines, with a matrix or cases that run over several joined to the first."""
    lines: list[tuple[int, str]] = []
    for number, line in enumerate(text.splitlines(), 1):
        last = lines[-1][1] if lines else ""
        if len(re.findall(r"\\begin\{(\w?matrix|d?cases)", last)) > len(
            re.findall(r"\\end\{(\w?matrix|d?cases)", last)
        ):
            lines[-1] = (lines[-1][0], f"{last} {line}")
        else:
            lines.append((number, line))
    if len(lines) > MOST_LINES:
        raise InputError(f"the working has {len(lines)} lines, and the limit is {MOST_LINES}")
    return lines


def read_chains(text: str, names: set[str]) -> list[Chain]:
    chains: list[Chain] = []
    worded: set[int] = set()  # the lines that end in prose
    running: Chain | None = None  # the chain that a line which starts with `=` goes on with
    for number, line in _logical(text):
        for i, (lead, fragment) in enumerate(_fragments(spelt(re.sub(LABEL, "", line)), names)):
            if chains and chains[-1].sides[-1].line == number and i:
                chains[-1].after = chains[-1].after or lead.rpartition(" ,")[2]
            if not fragment:
                worded |= {number} if lead.rpartition(" ,")[2] else set()
                continue
            first, *rest = outside(fragment, RELATION)
            sides = [Side(number, sign, body) for sign, body in zip(rest[::2], rest[1::2], strict=True)]
            said = re.search(
                rf"\b({'|'.join(HEADS)})( (of|for) ,)?( is( a| the)?| equals)?( therefore| then)?$",
                lead.replace("  ", " "),
            )
            if (
                running
                and not i
                and first
                and not lead
                and (
                    not running.sides[-1].text
                    and running.sides[-1].line not in worded
                    or first[0] == "+"
                    or first[0] in "-*"
                    and not rest
                )
            ):
                last = running.sides.pop()  # a formula that is broken over two lines
                running.sides += [
                    Side(last.line if last.text else number, last.relation, f"{last.text} {first}"),
                    *sides,
                ]
            elif running and not first and set(lead.split()) <= set(JOINING.split()):
                running.sides += sides
            else:
                head = next((h for pattern, h in HEADS.items() if said and re.fullmatch(pattern, said[1])), "")
                if head and (
                    not first
                    or not rest
                    and lead.endswith((" is", " a", " equals"))
                    and not re.fullmatch(r"\w+", first)
                ):
                    first, sides = head, [Side(number, "=", first)] * bool(first) + sides
                chains.append(Chain(lead, [Side(number, "", first), *sides]))
                running = (
                    chains[-1]
                    if sides
                    and sides[0].relation in ("=", "propto", ">=")
                    and (not i or not running or running.sides[-1].line < number)
                    or not running
                    or not (i or sides)
                    else running
                )
    chains = [chain for chain in chains if chain.sides[0].text or len(chain.sides) > 2 or chain.sides[-1].text != "0"]
    for chain in chains:  # what ends in words makes no claim, unless a word is used as a symbol would be
        if not chain.sides[-1].text and re.search(MISSPELT, text.splitlines()[chain.sides[-1].line - 1]):
            chain.sides[-1] = replace(chain.sides[-1], text=f"?{chain.after.strip()}")
        chain.sides[1:] = takewhile(lambda side: side.text.strip(BREAK), chain.sides[1:])
    for k, chain in enumerate(chains):  # a name is defined before it is used
        if (
            k
            and re.search(r"\b(where|with|writing)( ,| and)*$", chain.lead)
            and [s.relation for s in chain.sides[:2]] == ["", "="]
        ):
            chains.insert(
                next(j for j, c in enumerate(chains) if c.sides[-1].line >= chains[k - 1].sides[0].line), chains.pop(k)
            )
    return chains
