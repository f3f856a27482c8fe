"""A real MLflow server on PostgreSQL, which enforces limits that SQLite does not."""

import pytest
from sqlalchemy import create_engine, text

from tests.support.server import mlflow_server, postgresql, postgresql_programs
from tests.support.study import Study, free_port
from tests.support.tables import simulated

pytestmark = pytest.mark.skipif(not postgresql_programs(), reason="PostgreSQL is not installed")

TREATMENT, OUTCOME, AGE = (
    "a reçu l’offre " * 13 + "🎁",
    "每月支出" * 30,
    "возраст в годах " * 12 + "!",
)


def test_long_names_are_recorded_and_a_rejected_run_blocks_no_later_one(tmp_path):
    table = tmp_path / f"{'données du programme ' * 4}.csv"
    names = {"upgraded": TREATMENT, "spend": OUTCOME, "age": AGE}
    simulated(n=900).rename(columns=names).to_csv(table, index=False)
    roles = ["--treatment", TREATMENT, "--outcome", OUTCOME, "--covariates", f"{AGE},visits"]
    settings = [
        "method=entropy",
        f"data.missing_values=[{', '.join(f'нет данных {number}' for number in range(20))}]",
        f"cohort.include.{'âge ≥ 18 ' * 20}ans=visits >= 0",
        'balance.override="pasted\\0text"',
    ]
    study = Study.create(tmp_path / "s", "--data", table, *roles, *(f"-S{s}" for s in settings))
    port = free_port()
    server = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    with postgresql() as address, mlflow_server(tmp_path / "server", port, address):
        study.equipoise("run", **server)
        with create_engine(address).begin() as database:
            assert len(database.scalar(text("SELECT name FROM runs"))) == 250
            database.execute(text("ALTER TABLE runs ADD CHECK (name NOT LIKE 'cbps%')"))
        refused = study.equipoise("run", "-S", "method=cbps", status=1, **server)
        assert "cannot be used" in refused.stderr
        printed = study.equipoise(
            "run", "-S", "weight.cap=0.99", "-Smethod=entropy", **server
        ).stdout
        assert "but MLflow rejected them" in printed

        runs = study.listed(**server)
        assert [run["params"]["method"] for run in runs] == ["entropy", "cbps", "entropy"]
        assert {run["outcome"] for run in runs} == {OUTCOME}
        for run in runs[:2]:
            assert "The audit passed" in study.equipoise("audit", run["run_id"], **server).stdout
        with create_engine(address).begin() as database:
            assert list(database.scalars(text("SELECT status FROM runs"))) == ["FINISHED"] * 2
