"""An audit says which correction explains a difference, and never calls it an alteration."""

import pytest

from equipoise import InputError
from equipoise.migrations import corrections
from equipoise.pipeline.create import EXAMPLE
from equipoise.review import audit
from equipoise.spec.resolve import resolve, with_changes
from tests.releases.studies import FORMAT_2, unpack


def test_the_correction_of_rules_concerns_only_earlier_runs_that_had_one():
    assert corrections.since("0.2.0", {"cohort.derive": {"x": "log(y)"}})
    older = {"analyses.older": {"cohort": {"include": {"old": "age // 10 > 6"}}}}
    assert corrections.since("0.2.0", resolve(with_changes(EXAMPLE, older)).used())
    assert not corrections.since("0.2.0", {"cohort.derive": {}, "cohort.include": {}})
    assert not corrections.since("0.3.0", {"cohort.include": {"adults": "age >= 18"}})


@pytest.mark.parametrize("refusing_function", ["resolve_blind", "run_step"])
def test_an_old_rule_that_is_now_refused_is_explained(refusing_function, tmp_path, monkeypatch):
    def refuse(*_):
        raise InputError("Write ln or log10.")

    study = unpack(FORMAT_2, tmp_path)
    monkeypatch.chdir(study.folder)
    monkeypatch.setattr(audit, refusing_function, refuse)
    result = audit.audit_run(study.runs()[-1]["id"], print)
    assert "the record and its input are intact" in result.failure()
    assert "install Equipoise 0.2.0" in result.failure()
    assert "Write ln or log10." in result.failure()
    assert result.notes[-1].startswith("Since 0.3.0, rules and derived columns")
