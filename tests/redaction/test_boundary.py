"""Nothing that is written holds a secret, and no verdict depends on that. The judge is scripted; no model is needed."""

import base64
import csv
import json
import os
import random
import stat
import string
import traceback
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml
from examples import asks, case
from mock_server import chat
from stdnum import iban, luhn

import offeval
from offeval.audit.results import AuditedCase, AuditFinding
from offeval.checks.adherence import Adherence
from offeval.cli.app import app
from offeval.compare.baselines import path_of, write_baseline
from offeval.compare.comparison import compare
from offeval.core.cases import Case, Message, Redaction
from offeval.core.errors import OffevalError
from offeval.core.pseudonyms import visible_part
from offeval.core.results import CaseResult, CheckResult, Vote
from offeval.history.runs import open_run
from offeval.history.scorecards import scorecard_of
from offeval.redaction.boundary import WITHHELD, Boundary
from offeval.redaction.patterns import BUILT_IN

OUTPUTS = [f"--output=written/out.{kind}" for kind in ("jsonl", "csv", "parquet", "xml", "md", "html")]


@pytest.fixture(autouse=True)
def without_models(in_process, tmp_path, monkeypatch):
    monkeypatch.setenv("OFFEVAL_MODELS", str(tmp_path / "no-models"))


@pytest.fixture
def run(capsys):
    """`offeval run` in this process. Gives the exit status and all that was printed."""

    def run(*arguments):
        try:
            code, message = app(["run", *arguments], standalone_mode=False), ""
        except OffevalError as error:
            code, message = 2, "".join(traceback.format_exception(error))
        return code, "".join(capsys.readouterr()) + message

    return run


def write_yaml(name, /, **content):
    Path(name).write_text(yaml.safe_dump(content, allow_unicode=True, sort_keys=False), "utf-8")
    return name


def results_of(*cases, **head):
    return offeval.evaluate(write_yaml("suite.yaml", **head, cases=list(cases))).results


def everything_written():
    import pyarrow.parquet as pq

    files = [path for folder in (".offeval", "written", "cache") for path in Path(folder).rglob("*") if path.is_file()]
    return "\n".join(
        str(pq.read_table(path).to_pylist()) if path.suffix == ".parquet" else path.read_text("utf-8", "ignore")
        for path in files
    )


def secrets_of_every_form(rng):
    """For each built-in pattern: pairs of a secret as it is written, and a part of it that must not get out."""

    def some(count, among=string.ascii_letters + string.digits):
        return "".join(rng.choices(among, k=count))

    def framed(size, *frames):
        return [(frame.format(part), part) for frame in frames for part in [some(size)]]

    def grouped(*frames):
        numbers = [frame.replace("#", "{}").format(*some(frame.count("#"), "23456789")) for frame in frames]
        return [(number, number[-9:]) for number in numbers]

    card = "37" + some(12, string.digits)
    card += luhn.calc_check_digit(card)
    account = "DE00" + some(18, string.digits)
    account = "DE" + iban.calc_check_digits(account) + account[4:]
    key = some(16, string.ascii_uppercase)
    return {
        "email": framed(9, "{}@example.org"),
        "phone": grouped(
            "(415) ###-####", "+44 20 #### ####", "+49 30 ########", "06 ## ## ## ##", "0044 20 #### ####"
        ),
        "credit_card": [*grouped("4### #### #### ####", "37## ###### #####"), (card, card)],
        "iban": [(account, account[4:]), (iban.format(account), iban.format(account)[5:])],
        "ssn": grouped("###-##-####"),
        "api_key": framed(24, "sk-proj-{}", "ghp_{}", "xoxb-{}", "hf_{}", "AIza{}", "glpat-{}"),
        "aws_key": [(f"AKIA{key}", key)],
        "jwt": framed(20, "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}"),
        "ipv4": grouped("10.1##.1##.1##"),
        "secrets": framed(
            9,
            "password: {}",
            "**Password:** {}",
            "Your password is {}",
            "Authorization: Bearer {}",
            "postgres://kim:{}@db/main",
            "SECRET_KEY={}",
            '{{"auth": {{"password": "{}"}}}}',
            "\n| User | Password |\n|---|---|\n| kim | {} |\n",
            "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----",
        ),
    }


SPELLINGS = [
    lambda text: f"It says {text} here.",
    lambda text: json.dumps({"note": f"See:\n{text}\nBye"}),
    lambda text: json.dumps({"body": json.dumps({"note": f"See:\t{text}"})}),
    lambda text: text.replace("-", "\u2011").replace(" ", "\xa0"),
    lambda text: json.dumps(text.replace("-", "\u2011").replace(" ", "\u202f")),
    lambda text: f"/find?q=%20{quote(text)}",
    lambda text: text.replace("@", "&#64;").replace(" ", "&nbsp;"),
]


def use_judge(server, says, **settings):
    server.answer = lambda request: chat(*[says(request.prompt)] * request.body.get("n", 1))
    write_yaml("offeval.yaml", openai={"baseUrl": server.url, "judgeModel": "big"}, **settings)


def write_dataset(name, rows):
    import pandas as pd

    flat = [{key: cell if isinstance(cell, str) else json.dumps(cell) for key, cell in row.items()} for row in rows]
    if name.endswith((".csv", ".tsv")):
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter="," if name.endswith(".csv") else "\t")
            writer.writeheader()
            writer.writerows(flat)
    elif name.endswith(".xlsx"):
        pd.DataFrame(flat).to_excel(name, index=False)
    elif name.endswith(".parquet"):
        pd.DataFrame(rows).to_parquet(name)
    else:
        Path(name).write_text(json.dumps(rows) if name.endswith(".json") else "\n".join(map(json.dumps, rows)))


@pytest.mark.parametrize(
    ("seed", "suffix"), list(enumerate(("yaml", "jsonl", "json", "csv", "tsv", "parquet", "xlsx")))
)
def test_no_planted_secret_is_written_anywhere(seed, suffix, run, server):
    rng, planted = random.Random(seed), []
    assert secrets_of_every_form(rng).keys() == BUILT_IN.keys()

    def every_form():
        pairs = [pair for own in secrets_of_every_form(rng).values() for pair in own]
        rng.shuffle(pairs)
        for text, part in pairs:
            spell = rng.choice(SPELLINGS)
            planted.extend([part, quote(part), part.replace("-", "\u2011").replace(" ", "\xa0")])
            yield spell(text)

    def address():
        text, part = secrets_of_every_form(rng)["email"][0]
        planted.append(part)
        return text

    def password():
        planted.append("".join(rng.choices(string.ascii_letters, k=10)))
        return planted[-1]

    name, tag = f"from {address()} in.{suffix}", address()
    fields = list(zip(*(list(every_form()) for _ in range(5)), strict=True))
    if suffix == "yaml":
        cases = [
            {"id": own_id, "tags": [tag, other], "prompt": question, "response": response}
            | {"expected": {"type": "combined", "operator": "and", "expectations": checks}}
            for own_id, question, response, wanted, other in fields
            for checks in [[{"type": "contains", "values": [wanted]}, {"type": "llm_grader", "rubric": wanted}]]
        ]
        write_yaml(name, name=address(), cases=cases, **{address(): "is no key"})
    else:
        heading = address()
        rows = [
            {"id": own_id, "tags": [tag], "question": question, "response": f"{response} then {bare}"}
            | {"reference": wanted, heading: [other], "password": bare, "login": {"password": password()}}
            for own_id, question, response, wanted, other in fields
            for bare in [password()]
        ]
        write_dataset(name, rows)
    # No pattern could recognise what this judge makes of a secret.
    marker = password()
    use_judge(
        server,
        lambda prompt: f"{marker} {base64.b64encode(prompt.encode()).decode()}\nVerdict: no",
        redaction={"enabled": False, "patterns": ["ipv4"]},
    )
    flags = ["--redact", "--verbose", "--metric=correctness", "--votes=1", f"--tags={tag}", f"--label={address()}"]
    code, printed = run(name, *flags, *OUTPUTS)
    assert (code, open_run("latest").description.summary.failed) == (1, len(fields)), printed
    write_baseline(Path("written/baseline.jsonl"), scorecard_of(open_run("latest")))
    Path("responses.jsonl").write_text(json.dumps({"id": address(), "response": "x"}))
    for bad_input in ([f"--tags={address()}", name], [f"{address()}.csv"], [name, "--responses=responses.jsonl"]):
        code, error = run(*bad_input, "--redact", "--metric=correctness")
        assert (code, "[REDACTED]" in error) == (2, True), error
        printed += error
    written = (printed + everything_written()).lower()
    assert [part for part in planted if part.lower() in written] == []


@pytest.mark.parametrize("name", ["suite.yaml", "rows.csv", "typed-list.csv"])
def test_a_secret_that_holds_a_tag_separator_is_hidden_in_every_piece(name, run, server):
    use_judge(server, lambda _: "Verdict: yes")
    tags = 'qa, qa@example.org, password: "red fox;blue|hen"'
    if name == "suite.yaml":
        write_yaml(name, cases=[case("a", "x", "exact", "x") | {"tags": [tags]}])
    else:
        write_dataset(name, [{"question": "x", "response": "x", "tags": tags if name == "rows.csv" else f"[{tags}]"}])
    assert run(name, "--redact", "--metric=correctness", "--tags=qa")[0] == 0
    (record,) = open_run("latest").records()
    assert list(map(visible_part, record["tags"])) == ["qa", *["[REDACTED]"] * 4]


@pytest.mark.parametrize("seed", range(8))
def test_redaction_changes_no_verdict_no_pairing_and_no_gate(seed, run):
    rng = random.Random(seed)
    id_of = [lambda n: str(1000000 + n), lambda n: f"user{n}@example.org", None, lambda n: str(2000000 + n // 2)][
        seed % 4
    ]
    tags = ["415-555-0134", "415-555-0199"]

    def write_suite(passing):
        cases = [
            case(id_of(n) if id_of else str(row), f"ring 555-01{n:02}", "contains", None, f"Order {3000000 + n}?")
            | {"tags": [tags[n % 2]]}
            for row, n in enumerate(passing, 1)
        ]
        for each, (n, passes) in zip(cases, passing.items(), strict=True):
            each["expected"]["values"] = [f"555-01{n if passes else 99:02}"]
        write_yaml("suite.yaml", name=f"desk{rng.choice('ab') if seed > 5 else ''}@example.org", cases=cases)

    def scored(*flags):
        code, printed = run("suite.yaml", *flags)
        assert "--redact" not in flags or "example.org" not in printed
        verdicts = [(each["status"], each["score"]) for each in open_run("latest").records()]
        return code, verdicts, [line for line in printed.splitlines() if line.startswith("Baseline")]

    before = {n: n < 2 or rng.random() < 0.6 for n in range(10)}
    write_suite(before)
    cards = []
    for flags in ([], ["--redact"]):
        scored(*flags)
        cards.append(scorecard_of(open_run("latest")))
        write_baseline(path_of("base"), cards[-1])
        path_of("base").rename(f"base-{len(flags)}.jsonl")
    # Rows move and, for some seeds, a case regresses and another is fixed, or one is gone.
    changes = {0: False, next((n for n in before if not before[n]), 1): True} if seed % 3 else {}
    write_suite({n: (before | changes)[n] for n in rng.sample(list(before), 9 if seed == 6 else 10)})
    selection = [f"--tags={tags[0]}"] if seed > 3 and id_of else []
    outcomes, pairings = [], []
    for flags in ([], ["--redact"]):
        for number, card in enumerate(cards):
            Path("base.jsonl").write_bytes(Path(f"base-{number}.jsonl").read_bytes())
            outcomes.append(scored("--baseline=base.jsonl", *selection, *flags))
            groups = compare(card, scorecard_of(open_run("latest"))).groups.values()
            pairings.append([[[each and each.position for each in pair] for pair in group] for group in groups])
    assert outcomes == outcomes[:1] * 4
    assert pairings == pairings[:1] * 4
    assert outcomes[0][2]
    if seed < 6:
        assert outcomes[0][0] == bool(changes)


def test_a_redacted_result_file_pairs_with_a_plain_run(run):
    cases = [case(str(1000000 + n), "a", "exact", "ab"[n], f"Order {3000000 + n}?") for n in range(2)]
    run(write_yaml("suite.yaml", cases=cases))
    plain = scorecard_of(open_run("latest"))
    run(write_yaml("suite.yaml", cases=cases[::-1]), "--redact", "--label=build 1234567", *OUTPUTS[:3])
    for name in ("written/out.jsonl", "written/out.parquet", "written/out.csv", "build 1234567"):
        found = compare(plain, scorecard_of(open_run(name)))
        assert not any(found.groups.values())
        assert not any("question changed" in note for note in found.notes)


def test_a_judges_words_are_withheld_only_where_there_is_a_secret(server):
    def says(_):
        return "It has x y ! z 9.\n" + ("Rating: 4" if "Rating" in str(server.requests[-1].body) else "Verdict: yes")

    use_judge(server, says)
    texts = {"secret": "password: xy!z9", "plain": "Hello"}
    judged = [case(name, text, "llm_grader", None, rubric="Is polite") for name, text in texts.items()]
    secret, plain, rated = results_of(*judged, case("rated", "password: xy!z9", "similarity", mode="llm"), redaction={})
    assert secret.passed and plain.passed
    assert secret.reason == f"3 of 3 votes said yes. Judge: {WITHHELD}"
    assert secret.checks[0].votes == (Vote(True, WITHHELD),) * 3
    assert "x y ! z 9" in plain.reason
    assert rated.reason.endswith(f"the threshold. Judge: {WITHHELD}")


def test_exact_quotations_lose_their_secrets_and_keep_our_own_words():
    own = Case("1", "s", "s:1", (Adherence(references=("Use hunter2.",)),), (Message("system", "password: hunter2"),))
    own = replace(own, response="Try hunter2", redaction=Redaction(("secrets", "missing|added")))
    details = {
        "quoted": True,
        "facts": [{"text": "Use hunter2.", "key": True, "status": "missing", "evidence": "| kim | hunt |"}],
        "objections": [{"text": "Try HUNTER2", "kind": "added"}],
    }
    check = CheckResult("adherence", "fail", 0.0, "No.", explanation="Try hunter2", votes=(Vote(False, "Try hunter2"),))
    boundary = Boundary([own.redaction])
    result = boundary.result(CaseResult.of(own, [replace(check, details=details)]), own)
    assert (result.response, result.reason) == ("Try [REDACTED]", "No. Judge: Try [REDACTED]")
    assert result.checks[0].votes == (Vote(False, "Try [REDACTED]"),)
    assert result.checks[0].details == {
        "quoted": True,
        "facts": [{"text": "Use [REDACTED].", "key": True, "status": "missing", "evidence": "| kim | [REDACTED] |"}],
        "objections": [{"text": "Try [REDACTED]", "kind": "added"}],
    }
    finding = AuditFinding("duplicate", "Two.", (AuditedCase("1", "s:1", "", ("Use hunter2.",)),))
    assert boundary.document(finding, [own]).cases[0].references == ("Use [REDACTED].",)


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        ({"patterns": [r"ZX\d"]}, "[REDACTED] [REDACTED]"),
        ({"patterns": ["ipv4"]}, "ZX9 [REDACTED]"),
        ({"patterns": [r"ZX\d"], "defaultPatterns": False}, "[REDACTED] kim@example.org"),
        ({"replacement": "#"}, "ZX9 #"),
        ({"enabled": False}, "ZX9 kim@example.org"),
    ],
)
@pytest.mark.parametrize("place", ["case", "scenario", "offeval.yaml", "offeval.yml"])
def test_a_block_is_on_and_adds_to_the_default_patterns(block, shown, place):
    one = case("a", "ZX9 kim@example.org", "exact", "x") | ({"redaction": block} if place == "case" else {})
    if place.startswith("offeval"):
        write_yaml(place, redaction=block)
    (result,) = results_of(one, **{"redaction": block} if place == "scenario" else {})
    assert result.response == shown


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"patterns": ["emails"]}, "Did you mean `email`"),
        ({"patterns": ["creditCard"]}, "Did you mean `credit_card`"),
        ({"patterns": ["phone_number"]}, "Did you mean `phone`"),
        ({"patterns": ["ip_address"]}, "Did you mean `ipv4`"),
        ({"defaultPatterns": False}, "nothing to hide"),
        ({"redactMetadata": False}, "always redacted"),
    ],
)
def test_a_block_that_would_not_do_what_it_says_is_refused(block, message):
    write_yaml("offeval.yaml", redaction=block)
    with pytest.raises(OffevalError, match=message):
        results_of(case("a", "x", "exact", "x"))


def test_two_settings_files_are_refused():
    for name in ("offeval.yaml", "offeval.yml"):
        write_yaml(name, votes=1)
    with pytest.raises(OffevalError, match="Keep one"):
        results_of(case("a", "x", "exact", "x"))


def test_a_scenarios_own_block_covers_its_errors():
    with pytest.raises(OffevalError, match=r"cannot be `\[REDACTED\]`"):
        results_of(case("a", "x", "kim@example.org"), redaction={"redactMetadata": True})


@pytest.mark.parametrize(("key", "status"), [("k3y-of-ours", "error"), ("ollama", "pass")])
def test_a_reply_that_echoes_the_key_is_an_error(key, status, run, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", key)
    server.answer = lambda request: chat(f"You sent {request.headers['authorization']}")
    suite = write_yaml("suite.yaml", cases=[asks("a", "Hi", "You sent")])
    _, printed = run(suite, f"--base-url={server.url}", "--model=m", "--api-key-env=MY_KEY", *OUTPUTS)
    assert [record["status"] for record in open_run("latest").records()] == [status]
    assert "k3y-of-ours" not in printed + everything_written()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_an_output_keeps_the_permissions_of_the_file_that_it_replaces(mode, run):
    arguments = write_yaml("suite.yaml", cases=[case("a", "x", "exact", "x")]), *OUTPUTS
    run(*arguments)
    for path in Path("written").iterdir():
        path.chmod(mode)
    assert run(*arguments)[0] == 0
    assert [stat.S_IMODE(path.stat().st_mode) for path in Path("written").iterdir()] == [mode] * len(OUTPUTS)
