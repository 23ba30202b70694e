"""Writing a calibrated threshold into the user's own settings file."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from offeval.core.errors import InputError
from offeval.inputs.settings.edit import write_calibrated
from offeval.inputs.settings.file import read_settings

NOTE = "# calibrated similarity: why\n"
ADDED = f"metrics: [similarity]\n{NOTE}thresholds:\n  similarity: 0.6\n"


def edited(path, text):
    path.write_bytes(text.encode())
    write_calibrated(path, {"metrics": ["similarity"]}, "similarity", 0.6, ["why"])
    return path.read_bytes().decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", ADDED),
        ("# only a comment", f"# only a comment\n\n{ADDED}"),
        ("---\njudge:   'x'   # ours\n\n# end\n...\n", f"---\njudge:   'x'   # ours\n\n# end\n\n{ADDED}...\n"),
        ("\ufeffvotes: 3\r\n", "\ufeff" + f"votes: 3\n{ADDED}".replace("\n", "\r\n")),
        ("command: ${RUN:-cat}\n", f"command: ${{RUN:-cat}}\n{ADDED}"),
        (
            "thresholds:\n    similarity:  0.8  # é\n    adherence: 1\nmetrics: adherence\n",
            f"{NOTE}thresholds:\n    similarity:  0.6  # é\n    adherence: 1\nmetrics: [similarity]\n",
        ),
        (
            "metrics:\n- adherence  # one\n- fuzzy\n- correctness  # two\n"
            "thresholds:\n    fuzzy: 1 # f\n\n# v\nvotes: 1\n",
            f"metrics:\n- similarity  # one\n  # two\n{NOTE}"
            "thresholds:\n    fuzzy: 1 # f\n    similarity: 0.6\n\n# v\nvotes: 1\n",
        ),
        (
            "thresholds: {adherence: 1}\n",
            f"{NOTE}thresholds: {{similarity: 0.6, adherence: 1}}\nmetrics: [similarity]\n",
        ),
        ("thresholds:  # none\n", f"{NOTE}thresholds: {{similarity: 0.6}}  # none\nmetrics: [similarity]\n"),
        ('{"votes": 1}\n', f'{NOTE}{{thresholds: {{similarity: 0.6}}, metrics: [similarity], "votes": 1}}\n'),
    ],
)
def test_nothing_else_changes(tmp_path, before, after):
    assert edited(tmp_path / "offeval.yaml", before) == after
    assert edited(tmp_path / "offeval.yaml", after) == after


PARTS = ["votes: 5 # a", "# b", "", "mode: auto", "metrics:\n  # c\n  - adherence", "thresholds:\n  adherence: 1 # d"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.lists(st.sampled_from([*PARTS, "command: |\n  cat\n  # e"]), unique=True), st.sampled_from(["\n", "\r\n"]))
def test_comments_survive_in_any_order(tmp_path, parts, end_of_line):
    before = "".join(f"{part}\n" for part in parts).replace("\n", end_of_line)
    after = edited(tmp_path / "offeval.yaml", before).splitlines()
    assert all(line in after for line in before.splitlines() if "- adherence" not in line)
    assert read_settings(tmp_path / "offeval.yaml").thresholds["similarity"] == 0.6


@pytest.mark.parametrize(
    "text", ["failUnder: &bar 0.9\nthresholds: {similarity: *bar}\n", "metrics: [adherence, # ours\n  correctness]\n"]
)
def test_a_file_that_an_edit_would_harm_is_left_alone(tmp_path, text):
    with pytest.raises(InputError, match=r"(?s)left as it is.*thresholds: \{similarity: 0.6\}"):
        edited(tmp_path / "offeval.yaml", text)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_a_link_and_its_permissions_survive(tmp_path):
    real, link = tmp_path / "real.yaml", tmp_path / "offeval.yaml"
    real.touch(0o600)
    link.symlink_to(real)
    edited(link, "")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, ADDED, 0o600)
