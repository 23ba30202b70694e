"""The ways to give a reference as a list of facts."""

import json

import pytest
import yaml
from examples import case
from reading import read

import offeval
from offeval.core.errors import InputError
from offeval.core.expectations import GivenFact
from offeval.inputs.loading import from_pair, load

GIVEN = ["It opens at 9.", {"text": "It is shut on Mondays.", "optional": True}, {"text": "Entry is free."}]
FACTS = (GivenFact("It opens at 9."), GivenFact("It is shut on Mondays.", True), GivenFact("Entry is free."))
JOINED = ("It opens at 9.\nIt is shut on Mondays.\nEntry is free.",)
BOTH = ["adherence", "similarity"]
QUOTED = '"{}"'.format(json.dumps(GIVEN).replace('"', '""'))


def scenario(**expected):
    return yaml.safe_dump({"cases": [case("a", "x", **{"value": None} | expected)]})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.yaml", scenario(facts=GIVEN)),
        ("d.jsonl", json.dumps({"facts": GIVEN, "response": "x"})),
        ("d.json", json.dumps({"data": [{"Facts": GIVEN}]})),
        ("d.jsonl", json.dumps({"reference": {"facts": GIVEN}, "response": "x"})),
        ("d.csv", f"facts,response\n{QUOTED},x\n"),
    ],
)
def test_files_give_the_facts_and_their_joined_text(name, content):
    adherence, *others = read(content, name, metrics=BOTH)[0].expectations
    assert (adherence.facts, adherence.references) == (FACTS, JOINED)
    assert [other.references for other in others] == [JOINED] * (name != "s.yaml")


def test_python_gives_them_too():
    (suite,), _ = load(from_pair({"facts": GIVEN}, "x", None, {"adherence": {}, "similarity": {}}), {}, print)
    adherence, similarity = suite.examples[0].expectations
    assert (adherence.facts, adherence.references, similarity.references) == (FACTS, JOINED, JOINED)
    with pytest.raises(InputError, match="one key"):
        offeval.adherence({"fact": GIVEN}, "x")


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ([], "`facts` is empty"),
        ([{"text": "a", "optional": True}], "every item of `facts` is optional"),
        (["a", {"text": "b", "optinal": True}], "item 2 of `facts` has a key other than"),
        (["a", " "], "item 2 of `facts` has no text"),
        ([{"text": "a", "optional": "maybe"}], "true or false"),
        ("It opens at 9.", "should be a list"),
    ],
)
def test_unusable_facts_are_refused_everywhere(facts, message):
    with pytest.raises(InputError, match=rf"s\.yaml:\d+: .*{message}"):
        read(scenario(facts=facts), "s.yaml")
    with pytest.raises(InputError, match=message):
        offeval.assert_adheres({"facts": facts}, "x")
    assert message in read(json.dumps({"facts": facts, "response": "x"}), "d.jsonl")[0].problem


def test_a_scenario_takes_a_value_or_facts():
    with pytest.raises(InputError, match="both `value` and `facts`"):
        read(scenario(facts=GIVEN, value="x"), "s.yaml")


def test_beside_a_reference_they_are_used_only_if_named(capsys):
    content = f"facts,reference,response\n{QUOTED},Nine.,x\n"
    (adherence,) = read(content)[0].expectations
    assert (adherence.facts, adherence.references) == ((), ("Nine.",))
    assert "`facts` is not scored" in capsys.readouterr().out
    assert read(content, columns={"reference": "facts"})[0].expectations[0].facts == FACTS
