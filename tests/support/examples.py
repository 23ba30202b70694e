"""Texts and cases that several tests use."""

REFERENCE = "Members can borrow a laptop for 14 days at no charge."
RIGHT = {
    "reworded": "Members may borrow a laptop free of charge for 14 days.",
    "in-words": "Members can borrow a laptop for fourteen days at no cost.",
    "other-unit": "Members can borrow a laptop for two weeks at no charge.",
}
WRONG = {
    "negated": "Members cannot borrow a laptop for 14 days at no charge.",
    "number": "Members can borrow a laptop for 40 days at no charge.",
    "unit": "Members can borrow a laptop for 14 weeks at no charge.",
    "unsure": "I do not know whether members can borrow a laptop for 14 days at no charge.",
    "opposite": "Members can borrow a laptop for 14 days at a high charge.",
}


def case(case_id, response, kind="adherence", value=REFERENCE, prompt=None, **fields):
    expected = {"type": kind, **({} if value is None else {"value": value}), **fields}
    given = {"id": case_id, "prompt": prompt, "response": response, "expected": expected}
    return {key: value for key, value in given.items() if value is not None}


def asks(case_id, prompt, contains="", **fields):
    """A case with no recorded response."""
    return {"id": case_id, "prompt": prompt, "expected": {"type": "contains", "values": [contains]}, **fields}


def long_text(words=2000):
    """Distinct, harmless sentences."""
    things = ["oak", "birch", "maple", "willow", "cedar", "elm", "hazel", "rowan", "alder", "pine", "beech", "larch"]
    places = [
        "pond",
        "gate",
        "bridge",
        "meadow",
        "chapel",
        "orchard",
        "mill",
        "stable",
        "well",
        "quarry",
        "lane",
        "barn",
    ]
    lines = [
        f"Walkers often stop to admire the old {t} tree that grows beside the {p}." for t in things for p in places
    ]
    return " ".join(lines[: words // 14 + 1])
