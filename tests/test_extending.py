"""The examples of docs/development.md, run as they are written there."""

import math
import re
import shutil

import docx
import pandas as pd
import pytest

from equipoise.numerics.environment import PACKAGE
from tests.support.study import ROOT

GUIDE = (ROOT / "docs/development.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """The environment for a copy of the package, with each example's file and entry added."""
    library = shutil.copytree(PACKAGE, tmp_path_factory.mktemp("library") / "equipoise")
    for heading in ("a method", "a scale", "a table to the report"):
        section = GUIDE.partition(f"## Adding {heading}\n")[2].partition("\n## ")[0]
        module, entry = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
        (library / re.search(r"This is\s+`(.+?)`", section)[1]).write_text(module)
        name, path = re.search(r"one entry in `(\w+)`, in\s+`(.+?)`", section).groups()
        opening = rf"(?m)^{name}\b.*[{{(\[]\n"
        text, count = re.subn(
            opening, lambda line, entry=entry: line[0] + entry, (library / path).read_text()
        )
        assert count == 1
        (library / path).write_text(text)
    return {"PYTHONPATH": str(library.parent)}


def test_a_new_method_is_one_file_and_one_entry(study, extended):
    study.equipoise("run", "-S", "method=matching_weights", **extended)
    metrics = study.metrics()
    assert abs(metrics["ato"] - 12) < 3 * metrics["se"] < 4
    assert "Li and Greene" in study.report()


def test_a_new_scale_and_a_new_table_are_each_one_file_and_one_entry(study, extended):
    settings = ["cohort.derive.big=spend > 105", "data.outcome=big", "estimate.scale=cohens_h"]
    study.equipoise("run", *(word for setting in settings for word in ("-S", setting)), **extended)
    metrics = study.metrics()
    treated, control = (
        2 * math.asin(metrics[f"mean_{arm}"] ** 0.5) for arm in ("treated", "control")
    )
    assert metrics["estimate"] == pytest.approx(treated - control)
    # Without adjustment, h has a variance of 1/n in each arm; matching and the model lower it.
    assert 0.5 < metrics["se"] / math.sqrt(2 / 198) < 1.1
    assert metrics["difference.estimate"] == pytest.approx(
        metrics["mean_treated"] - metrics["mean_control"]
    )
    assert "changed big by a Cohen" in study.report()

    sizes = pd.read_csv(study / "reports/tables/sizes.csv")
    assert list(sizes.Kept) == [metrics["n_treated_kept"], metrics["n_control_kept"]]
    assert "The size of each group" in study.report()
    assert "!/reports/tables/sizes.csv" in (study / ".dvcignore").read_text()
    study.equipoise("export", "paper", **extended)
    [manuscript] = study.folder.rglob("manuscript.docx")
    captions = [paragraph.text for paragraph in docx.Document(manuscript).paragraphs]
    assert any(re.match(r"Table S\d+\. The size of each group", text) for text in captions)
