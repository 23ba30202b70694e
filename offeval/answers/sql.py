"""Compares by structure, where the reference is an SQL statement. Nothing is run."""

import logging
import re
from dataclasses import replace
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from offeval.answers.facts import Comparison, Exact, Fact, Status

MAX_CHARACTERS = 4000
_OPENING = r"(?:select\b.+?\bfrom|with\s+\w+\s+as|insert\s+into|update\s+\S+\s+set|delete\s+from)\b"
_STATEMENT = re.compile(rf"{_OPENING}.*", re.IGNORECASE | re.DOTALL)
_CODE = re.compile(r"```\w*\n(.+?)```|`([^`]+)`", re.DOTALL)
# "Select the file from the menu" is a valid query.
_SIGN_OF_SQL = re.compile(r"[;*=<>(]|\b(?:FROM|INTO|SET)\b")
_TOKEN = re.compile(r"'[^']*'|[\w.]+|[<>=!]+|\S")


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
    status = _status(wanted, given)
    statements = comparison.statements
    if status == "stated":
        shown = " ".join(quote.split())
        statements = tuple(replace(each, text=each.text.replace(shown, fact.text)) for each in statements)
    fact = replace(fact, exact=status and Exact(status, quote))
    is_alone = not _CODE.sub("", response).replace(quote, "").strip()
    return Comparison(comparison.question, (fact,), statements, says_no_more=is_alone)


def _status(wanted: tuple[str, ...], given: tuple[str, ...]) -> Status | None:
    """None for a query that is built differently, which may still give the same rows."""
    opcodes = SequenceMatcher(None, wanted, given, autojunk=False).get_opcodes()
    changes = {(wanted[a:b], given[c:d]) for tag, a, b, c, d in opcodes if tag != "equal"}
    if not changes:
        return "stated"
    if len(changes) > 1:
        return None
    ((ours, theirs),) = changes
    if not ours:  # a further column, or an order that was not asked for, may do no harm
        return None if "," in (theirs[0], theirs[-1]) or theirs[0] == "ORDER" else "contradicted"
    return "contradicted" if not theirs or (len(ours) == len(theirs) == 1 and "*" not in ours + theirs) else None


@lru_cache(maxsize=256)
def _canonical(text: str) -> tuple[str, ...] | None:
    """Its tokens, once letter case, aliases and the order of conditions are made alike."""
    if len(text) > MAX_CHARACTERS or not (_STATEMENT.match(text) and _SIGN_OF_SQL.search(text)):
        return None
    import sqlglot
    from sqlglot.optimizer.simplify import simplify

    logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of syntax that it does not know
    try:
        (tree,) = filter(None, sqlglot.parse(text))
        return tuple(_TOKEN.findall(simplify(_without_aliases(tree)).sql(comments=False)))
    except (sqlglot.errors.SqlglotError, ValueError, RecursionError, ArithmeticError):
        return None


def _without_aliases(tree: Any) -> Any:
    from sqlglot import exp

    for identifier in tree.find_all(exp.Identifier):
        identifier.set("this", identifier.name.lower())
        identifier.set("quoted", False)
    tables = list(tree.find_all(exp.Table))
    names = {table.alias_or_name: table.name for table in tables}
    if len(set(names.values())) == len(tables):  # a table that is joined to itself needs its aliases
        for column in tree.find_all(exp.Column):
            column.set("table", None if len(tables) == 1 or not column.table else names.get(column.table, column.table))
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
    for ordered in tree.find_all(exp.Ordered):
        ordered.set("desc", ordered.args.get("desc") or None)
    for join in tree.find_all(exp.Join):
        join.set("kind", None if join.kind in ("INNER", "OUTER") else join.args.get("kind"))
    for equality in tree.find_all(exp.EQ):
        if isinstance(equality.right, exp.Column) and not equality.find_ancestor(exp.Update):
            sides = sorted(
                (equality.left, equality.right), key=lambda side: (not isinstance(side, exp.Column), str(side))
            )
            equality.set("this", sides[0])
            equality.set("expression", sides[1])
    return tree
