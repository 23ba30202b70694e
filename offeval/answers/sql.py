"""Compares by structure, where the reference is an SQL statement. Nothing is run."""

import logging
import re
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from typing import Any

from offeval.answers.facts import Comparison, ExactFinding, Fact
from offeval.core.results import FactStatus

MAX_CHARACTERS = 4000
_MAX_NESTING = 8
_OPENING = r"(?:select\b.+?\bfrom|with\s+\w+\s+as|insert\s+into|update\s+\S+\s+set|delete\s+from)\b"
_STATEMENT = re.compile(rf"{_OPENING}.*", re.IGNORECASE | re.DOTALL)
_CODE = re.compile(r"```\w*\n(.+?)```|`([^`]+)`", re.DOTALL)
# "Select the file from the menu" is a valid query.
_SIGN_OF_SQL = re.compile(r"[;*=<>(]|\b(?:FROM|INTO|SET)\b")
_TOKEN = re.compile(r"'[^']*'|[\w.]+|[<>=!]+|\S")
_CONDITIONS = {"WHERE", "HAVING", "AND", "OR"}
# A query with one of a set in place of another asks something else.
_RIVALS = ({"=", "<>", "<", "<=", ">", ">="}, {"AND", "OR"}, {"MIN", "MAX", "SUM", "AVG", "COUNT"})


def by_sql(comparison: Comparison, reference: str, response: str) -> Comparison | None:
    source = _CODE.sub(lambda code: code[1] or code[2], reference).strip()
    if not (wanted := _canonical(source)):
        return None
    fact = Fact(" ".join(source.split()), source, True)
    written = [(code[1] or code[2]).strip() for code in _CODE.finditer(response)] or [response.strip()]
    queries = {tokens: text for text in written[:20] if (tokens := _canonical(text))}
    if len(queries) != 1:
        return replace(comparison, facts=(fact,))
    ((given, quote),) = queries.items()
    status = _status(wanted, given, comparison.question)
    statements = comparison.statements
    if status == "stated":
        shown = " ".join(quote.split())
        statements = tuple(replace(each, text=each.text.replace(shown, fact.text)) for each in statements)
    fact = replace(fact, exact=status and ExactFinding(status, quote))
    is_alone = re.fullmatch(r"\s*+(?:`++\w*+)?[\s`]*+", response.replace(quote, "")) is not None
    return Comparison(comparison.question, (fact,), statements, says_no_more=is_alone)


def _status(wanted: tuple[str, ...], given: tuple[str, ...], question: str) -> FactStatus | None:
    """None for a query that is built differently, which may still give the same rows."""
    if wanted == given:
        return "stated"
    start = _shared(wanted, given)
    shared_end = _shared(wanted[start:][::-1], given[start:][::-1])
    ours, theirs = wanted[start : len(wanted) - shared_end], given[start : len(given) - shared_end]
    if not (ours and theirs):
        return "contradicted" if _changes_rows(ours or theirs, is_dropped=bool(ours)) else None
    # COUNT(1) is COUNT(id), and a subquery may be there only to exist.
    is_free = wanted[max(0, start - 2) : start] in (("COUNT", "("), ("(", "SELECT"))
    is_swap = len(ours) == len(theirs) == 1 and not is_free
    return "contradicted" if is_swap and _are_rivals(ours[0], theirs[0], question) else None


def _shared(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """How many tokens they begin with alike."""
    shorter = min(len(first), len(second))
    return next((at for at in range(shorter) if first[at] != second[at]), shorter)


def _changes_rows(tokens: tuple[str, ...], *, is_dropped: bool) -> bool:
    """Whether a query with these tokens surely differs from the same query without them."""
    if tokens in (("DESC",), ("NOT",)) or (is_dropped and tokens[0] == "LIMIT"):
        return True
    # A test for NULL, or a condition that joins tables, may change nothing.
    has_value = any(token[0] == "'" or token[0].isdigit() for token in tokens)
    return has_value and bool(_CONDITIONS & set(tokens)) and not {"JOIN", "NULL", "SELECT"} & set(tokens)


def _are_rivals(ours: str, theirs: str, question: str) -> bool:
    if ours[0] == theirs[0] == "'":  # letter case may not matter, and a date has several spellings
        letters = [re.sub(r"\W", "", token).casefold() for token in (ours, theirs)]
        return not (letters[0].startswith(letters[1]) or letters[1].startswith(letters[0]))
    if all(re.fullmatch(r"\d+(?:\.\d+)?", token) for token in (ours, theirs)):
        return float(ours) != float(theirs)
    # Unless the question names a table or column, the response had to guess what it is called.
    if all(re.fullmatch(r"[a-z_]+", token) for token in (ours, theirs)):
        return ours not in theirs and theirs not in ours and ours in re.findall(r"\w+", question.lower())
    return any({ours, theirs} <= rivals for rivals in _RIVALS)


@lru_cache(maxsize=256)
def _canonical(text: str) -> tuple[str, ...] | None:
    """Its tokens, once letter case, aliases and the order of conditions are made alike."""
    if len(text) > MAX_CHARACTERS or not (_STATEMENT.match(text) and _SIGN_OF_SQL.search(text)):
        return None
    if max(accumulate((sign in "([") - (sign in ")]") for sign in text)) > _MAX_NESTING:
        return None
    import sqlglot

    logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of syntax that it does not know
    try:
        (tree,) = filter(None, sqlglot.parse(text))
        return tuple(_TOKEN.findall(_in_order(_without_aliases(tree)).sql(comments=False)))
    except Exception:  # on text that is not SQL, the parser raises errors of many kinds
        return None


def _without_aliases(tree: Any) -> Any:
    from sqlglot import exp

    for identifier in tree.find_all(exp.Identifier):
        if not identifier.quoted or identifier.name.islower():  # "Paris" may be a string
            identifier.set("this", identifier.name.lower())
            identifier.set("quoted", False)
    tables = list(tree.find_all(exp.Table))
    names = {table.alias_or_name: table.name for table in tables}
    if len(set(names.values())) == len(tables):  # a table that is joined to itself needs its aliases
        for column in tree.find_all(exp.Column):
            if column.table in names:
                column.set("table", exp.to_identifier(names[column.table]) if len(tables) > 1 else None)
            elif column.table in names.values():  # an alias hides its table's name, so this is an error
                column.set("table", exp.to_identifier(f"hidden_{column.table}"))
        for table in tables:
            table.set("alias", None)
    outputs = list(tree.expressions) if isinstance(tree, exp.Select) else []
    labels = {each.alias: each.unalias() for each in outputs if each.alias}
    for clause in filter(None, map(tree.args.get, ("group", "having", "order"))):
        for column in list(clause.find_all(exp.Column)):
            if column.name in labels and not column.find_ancestor(exp.AggFunc):
                column.replace(labels[column.name].copy())
    for output in outputs:
        output.replace(output.unalias())
    return tree


def _in_order(tree: Any) -> Any:
    """Without optional keywords, and with whatever may come in any order sorted."""
    from sqlglot import exp

    mirrored = {exp.EQ: exp.EQ, exp.NEQ: exp.NEQ, exp.LT: exp.GT, exp.GT: exp.LT, exp.LTE: exp.GTE, exp.GTE: exp.LTE}
    for node in reversed(list(tree.walk())):  # from the leaves up
        kind = type(node)
        if kind is exp.Ordered:
            node.set("desc", node.args.get("desc") or None)
        elif kind is exp.Join and node.kind in ("INNER", "OUTER"):
            node.set("kind", None)
        elif kind is exp.In and node.expressions:
            node.set("expressions", sorted(node.expressions, key=str))
        elif kind is exp.Paren and isinstance(node.this, exp.Predicate) and isinstance(node.parent, exp.Connector):
            node.replace(node.this)
        elif kind in mirrored and not isinstance(node.parent, exp.Update):  # there, = assigns
            sides = [(not isinstance(side, exp.Column), str(side)) for side in (node.left, node.right)]
            if isinstance(node.right, exp.Column) and sides[1] < sides[0]:
                node.replace(mirrored[kind](this=node.right, expression=node.left))
        elif kind in (exp.And, exp.Or) and type(node.parent) is not kind:
            join = exp.and_ if kind is exp.And else exp.or_
            node.replace(join(*sorted(node.flatten(), key=str)))
    return tree
