"""Suites of plain rules whose cases end as a test wishes, so that no model need load."""

RESPONSES = {"pass": {"response": "open daily"}, "fail": {"response": "closed for winter"}, "error": {}}


def cases_of(statuses, **more):
    """`statuses` gives each id its status."""
    expected = {"type": "exact", "value": "open daily"}
    return [
        {"id": name, "prompt": f"Is hut {name} staffed?", **RESPONSES[status], "expected": expected, **more}
        for name, status in statuses.items()
    ]


def passing(count, **others):
    return {f"c{number}": "pass" for number in range(count)} | others
