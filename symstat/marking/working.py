"""Marks a working line by line."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from sympy import And, Basic, Expr, Integral, S, Sum

from ..core.errors import Absent, InputError, Stuck
from ..core.nodes import Law, symbol
from ..core.sample import gather
from ..core.tidy import size, tidy
from ..notation.printer import plain
from ..notation.tokens import BREAK, LONGEST
from ..notation.vocabulary import FUNCTIONS
from .agreement import matches
from .chains import HEADS, MOST_LINES, NAMED, Chain, read_chains
from .claims import FOLLOWS, NOTED, RIGHT, UNREAD, WRONG, Claims, Link, Read
from .formulas import Formula
from .links import ORDERS
from .quantities import CUES, Quantities, named_in
from .slips import find_slips, in_words
from .verdict import Mark, Setting, Verdict

LISTED = r"(?i)\b(data|observ\w+|recorded|sample|counts)(?: are| is| were| was)?[:\s$]+((?:-?\d+(?:\.\d+)?,\s+){2,}-?\d+(?:\.\d+)?)(?!\d|,\s*(?:\.|…|\\))"
DEFINING = r"\b(let|consider|define|take|put|write|try|propose\w*|given|estimator)\b"
CONCLUDING = r"\b(so|hence|thus|therefore)\b"
SUPPOSING = r"\b(suppos\w+|assum\w+|if|at|under|when|against|versus|vs|null|hypothesis|test\w*)\b"


class Marker(Claims):
    """Carries definitions, equations and slips from one chain to the next."""

    def define(self, chain: Chain) -> Chain | None:
        """Takes note of a name that the chain defines, and returns what is left to check."""
        q, sides = Quantities(self.memory, {k: v[0] for k, v in self.allowed.items()}), chain.sides
        for k in (0, len(sides) - 1):
            text = sides[k].text.replace(BREAK, "")
            match = re.fullmatch(
                r"([A-Za-z]+\d?(?:_\w+)?)('?)(?:\((.*)\))?", text.replace("_i", "") if "(" not in text else text
            )
            if (
                not match
                or sides[k or 1].relation != "="
                or match[1].partition("_")[0] in NAMED.split()
                or len(text) > 1
                and text in HEADS.values()
            ):
                continue
            if match[3] and match[1] in FUNCTIONS:
                continue
            name, others = match[1] + "_prime" * bool(match[2]), sides[1:] if not k else sides[:-1]
            own, value = self.read(sides[k], q, True), self.read(others[0], q, True).value
            new = (
                name not in self.memory.unknowns and name not in self.memory.names and name not in self.memory.functions
            )
            stranger = own.value is None or own.key is None and symbol(match[1]) in self.bench.strangers(own.value)
            stranger |= bool(re.fullmatch("[A-WZ]{2,}", name))
            if (
                value is None
                or isinstance(value, Law)
                or not new
                or not (stranger or name in ("S", "U") and not match[3])
            ):
                continue
            if match[3] and not match[2] and match[1][0] not in "EPIfFlL":
                letters = [self.read(replace(sides[k], text=a), q, True).value for a in re.split("[,;]", match[3])]
                if None in letters or any(e.is_number for e in letters):
                    continue
                self.memory.functions[name] = (letters, value)
            elif not match[3]:
                self.memory.names[name] = value
                if self.model.is_random(value) and name.isupper() and symbol(name.lower()) not in self.model.symbols:
                    self.memory.tied.setdefault(symbol(name.lower()), value)
            else:
                continue
            self.note(value)
            return replace(chain, sides=others) if len(others) > 1 else None
        return chain

    def suppose(self, chain: Chain) -> bool:
        """Takes note of a value for a parameter, as in a hypothesis, unless the working is solving for that."""
        bench, solving = self.bench, self.bench.equations[1] or self.bench.data or self.bench.given
        if [s.relation for s in chain.sides] != ["", "="] or solving and not re.search(SUPPOSING, chain.lead):
            return False
        head, value = (self.read(side, Quantities(self.memory, {}), True) for side in chain.sides)
        if head.key or value.key or head.value not in self.model.parameters or value.value is None:
            return False
        if self.model.is_random(value.value) or value.value.has(*self.model.parameters):
            return False
        bench.supposed.append((bench.supposed[-1] if bench.supposed else {}) | {head.value: value.value})
        return True

    def note(self, e: Expr) -> None:
        if self.model.is_random(e) and not e.has(*self.model.parameters):
            self.memory.estimators.append(e)
        elif (
            e.has(*self.model.parameters)
            and not self.model.is_random(e)
            and not e.has(Integral, Sum)
            and not self.bench.strangers(e)
        ):
            self.memory.targets.append(e)

    def mark(self, chain: Chain) -> list[Link]:
        memory, line = self.memory, chain.sides[0].line
        if len(chain.sides) == 1:
            if (
                re.search(r"\b(for|of|estimate|estimating|target( is)?)$", chain.lead)
                and (e := self.read(chain.sides[0], Quantities(memory, {}), True).value) is not None
                and not self.model.is_random(e)
            ):
                self.note(e)
            return []
        if (
            re.search(r"otherwise|else", chain.after)
            or chain.sides[1].relation in ORDERS
            and self.condition(chain) is not None
        ):
            return [Link(line, NOTED)]
        if re.fullmatch(r"x|data", chain.sides[0].text) and re.fullmatch(
            r"[(\[{][-\d\s.]+(,[-\d\s.]+)+[)\]}]", chain.sides[1].text
        ):
            self.bench.observe(Formula(chain.sides[1].text, Quantities(memory, {})).whole())
            return [Link(line, NOTED)]
        memory.methods = named_in(chain.lead, self.methods) or self.methods
        if self.suppose(chain) or (rest := self.define(chain)) is None:
            return [Link(line, NOTED)]
        sides, links = self.best(chain := rest)
        head, last = sides[0], next((s for s in reversed(sides) if s.value not in (None, 0)), sides[0])
        self.memory.unknowns |= {
            s.name for read in sides if read.value is not None for s in self.bench.strangers(read.value)
        }
        if links[0].mark != RIGHT and sides[1].value is not None and self.is_given(head, sides[1], chain):
            links[0] = Link(line, NOTED)
            if head.key and head.key[0] == "hat":
                return self.stated(head.key, sides[1].value, chain)
        if head.key and head.key[0] == "hat" and not head.value.has(*self.model.parameters):
            memory.stated[head.key] = head.value
            self.note(head.value)
        elif (
            head.key
            and head.key[0] == "hat"
            and WRONG not in [k.mark for k in links]
            and not last.value.has(*self.model.parameters)
        ):
            memory.stated[head.key] = last.value
        if head.key and not head.value.is_Matrix:
            self.bench.found.append(head.value)
        if head.key and head.key[0] == "slope" and self.bench.strangers(head.key[2]):  # a constant is being tuned
            self.bench.equations[0].append(head.value)
        for k, link in enumerate(links):
            if link.equation and link.mark != WRONG and sides[k].value is not None:
                self.bench.equations[0].append(
                    (head.value if head.value is not None else sides[k].value) - sides[k + 1].value
                )
        if any(link.mark == WRONG for link in links):
            self.follow(chain, links)
        else:
            self.bench.equations[1].extend(self.bench.equations[0][-1:] * any(link.equation for link in links))
        return links

    def stated(self, key: Any, value: Expr, chain: Chain) -> list[Link]:
        self.memory.stated[key] = value
        self.note(value)
        return [Link(chain.sides[0].line, NOTED), *self.best(chain)[1][1:]]

    def is_given(self, head: Read, value: Read, chain: Chain) -> bool:
        """Whether the line states an estimator, a prior or a number, and so claims nothing."""
        memory = self.memory
        if head.value is None:
            if re.match(r"(pi|p)\W?\(|PRIOR", head.side.text) and memory.prior is None and "|" not in head.side.text:
                memory.prior, memory.stated["prior"] = plain(value.value), value.value
                return True
            return False
        if head.key and head.key[0] == "hat":
            spoken = any(re.search(cue, chain.lead + " " + head.key[1].partition("_")[2]) for cue in CUES.values())
            derived = (
                bool(self.bench.equations[1])
                or (memory.methods or re.search(CONCLUDING, chain.lead))
                and head.key[1] in ("hat_n", "tilde_n")
                and not re.search(DEFINING, chain.lead)
            )
            return (
                head.key not in memory.stated
                and not spoken
                and not derived
                and not value.value.has(*self.model.parameters)
            )
        bare = head.value.is_Symbol and head.value not in self.model.parameters and not self.bench.strangers(head.value)
        return head.key is None and (self.bench.assign(head.value, value.value) or bare and not self.memory.tied)

    def follow(self, chain: Chain, links: list[Link]) -> None:
        """Tells a new slip from one that is carried forward, and takes note of what the working now believes."""
        earlier = bool(self.memory.believed) or self.bench.equations[0] != self.bench.equations[1]
        sides, believed = self.best(chain, believing=True)
        first = next(k for k, link in enumerate(links) if link.mark == WRONG)
        for k, link in enumerate(links):
            carried = link.mark == RIGHT and k > first or link.mark == WRONG and earlier and believed[k].mark == RIGHT
            link.mark = FOLLOWS if carried else link.mark
        good = [s for s in sides if s.value is not None]
        last = next((s for s in reversed(good) if s.value != 0), None)
        if sides[0].key is not None and last is not None:
            self.memory.believed[sides[0].key] = last.value
        if any(link.equation for link in links) and len(good) > 1 and not good[-1].value.is_Matrix:
            self.bench.equations[1].append(good[-2].value - good[-1].value)

    def condition(self, chain: Chain) -> Basic | None:
        """The chain as a restriction, if it only orders symbols, numbers and statistics."""
        sides = [self.read(side, Quantities(self.memory, {}), True) for side in chain.sides]
        if any(s.value is None or s.key is not None or s.value.is_Matrix for s in sides) or any(
            s.relation not in ORDERS for s in chain.sides[1:]
        ):
            return None
        return And(*(ORDERS[b.side.relation](a.value, b.value) for a, b in pairwise(sides)))

    def explain(self, link: Link, chain: Chain, hint: bool) -> tuple[str, str | None, str | None]:
        """The remark, the slip, and the corrected line."""
        u, v, dom = link.before, link.after, self.setting.dom.assume(*self.memory.needs)
        if u is None:
            return link.remark, None, None
        head = chain.sides[0].text.replace(BREAK, "")
        if link.equation and not re.match("hat|tilde", head):
            roots_ = [] if hint else self.bench.solutions(False)[:1]
            return (
                "it does not follow from the equation that is being solved",
                None,
                ", ".join(f"{s} = {plain(tidy(e, dom))}" for r in roots_ for s, e in r.items()) or None,
            )
        points = self.bench.points(u, v)
        if u.has(Integral, Sum) or v.has(Integral, Sum):
            return (
                "the integral or the sum has another value",
                None,
                None if hint or u.has(Integral, Sum) else f"{head} = {plain(tidy(u, dom))}",
            )
        slips = find_slips("", u, v, self.setting, points, lambda a, b: matches(a, b, points))
        slip = next(iter(slips), None)
        forms = {}
        with suppress(Stuck):
            forms = {"term": tidy(gather(v - u, dom), dom), "factor": tidy(gather(v / u, dom), dom) if u != 0 else None}
        kind = min((k for k in forms if forms[k] is not None), key=lambda k: size(forms[k]), default="")
        gap = f"it is out by the {kind} {plain(forms[kind])}" if kind and not hint else ""
        remark = "; ".join(filter(None, [gap, in_words(slips)]))
        sign = "∝" if any(s.relation == "propto" for s in chain.sides) else "="
        return remark or "it does not follow", slip, None if hint else f"{_legible(head)} {sign} {plain(tidy(u, dom))}"


def _legible(text: str) -> str:
    return " ".join(
        re.sub(r"(hat|tilde)_(\w+)\{(.*?)\}", lambda m: f"{m[3]}_{m[1]}" + f"_{m[2]}" * (m[2] != "n"), text).split()
    )


def mark_working(text: str, setting: Setting, hint: bool = False) -> Verdict:
    if len(text) > MOST_LINES * LONGEST // 10:
        raise InputError(f"the working has {len(text)} characters, and the limit is {MOST_LINES * LONGEST // 10}")
    marker, lines = Marker(text, setting), text.splitlines()
    names = {s.name.removesuffix("^2") for s in marker.bench.strangers() | setting.model.symbols} | set(
        setting.scope.declared
    )
    chains = read_chains(text, names | set(re.findall(r"\b([A-Z]{1,3}(?=\s*:?=)|[b-z](?=[\s*^)=])|a(?=[*^]))", text)))
    if not setting.data and (listed := re.search(LISTED, text)):
        marker.bench.observe([S(float(v)) for v in listed[2].split(",")])
    found: dict[int, list[tuple[Link, Chain]]] = {}
    for chain in chains:
        numbers = {side.line for side in chain.sides}
        beside = [
            c
            for c in chains
            if c is not chain and c.sides[0].line in numbers and len(c.sides) > 1 and c.sides[1].relation in ORDERS
        ]
        marker.bench.conditions = [c for c in map(marker.condition, beside) if c is not None and c is not S.false]
        try:
            links = marker.mark(chain)
        except (Stuck, Absent, InputError) as fault:  # one line never costs the rest
            links = [Link(chain.sides[0].line, UNREAD, str(fault))]
        for link in links:
            found.setdefault(link.line, []).append((link, chain))
    marks, slip = [], None
    for number, line in enumerate(lines, 1):
        ranked = sorted(
            found.get(number, []), key=lambda pair: (WRONG, UNREAD, FOLLOWS, RIGHT, NOTED).index(pair[0].mark)
        )
        if not ranked:
            marks += [Mark(number, line.strip(), NOTED)] * bool(line.strip())
            continue
        link, chain = ranked[0]
        remark, own, corrected = (
            marker.explain(link, chain, hint)
            if link.mark == WRONG
            else (link.remark * (link.mark == UNREAD), None, None)
        )
        slip = slip if any(m.mark == WRONG for m in marks) else own
        marks.append(Mark(number, line.strip(), link.mark, remark, corrected))
    return _verdict(tuple(marks), slip)


def _verdict(marks: tuple[Mark, ...], slip: str | None) -> Verdict:
    wrong = next((m for m in marks if m.mark == WRONG), None)
    unread = [str(m.line) for m in marks if m.mark == UNREAD and (wrong is None or m.line < wrong.line)]
    doubt = f"line{'s' * (len(unread) > 1)} {', '.join(unread)} could not be checked"
    if wrong:
        parts = [
            f"line {wrong.line} is the first wrong one",
            wrong.remark,
            *[f"it should read {wrong.corrected}"] * bool(wrong.corrected),
            *[doubt] * bool(unread),
        ]
        return Verdict(False, "; ".join(parts), slip, wrong.line, marks)
    if unread or not any(m.mark == RIGHT for m in marks):
        return Verdict(
            None,
            f"no slip was found, but {doubt}" if unread else "it holds no claim that could be checked",
            lines=marks,
        )
    return Verdict(True, "each claim was confirmed at trial values", lines=marks)
