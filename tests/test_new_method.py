"""The example of docs/development.md, run as it is written there."""

import re
import shutil

from equipoise.study.environment import PACKAGE
from tests.support.study import ROOT


def test_a_new_method_is_one_file_and_one_entry(study, tmp_path):
    guide = (ROOT / "docs/development.md").read_text(encoding="utf-8")
    section = guide.partition("## Adding a method\n")[2].partition("\n## ")[0]
    module, entry = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    library = shutil.copytree(PACKAGE, tmp_path / "library/equipoise")
    (library / "adjust/matching_weights.py").write_text(module)
    registry = library / "spec/methods.py"
    registry.write_text(registry.read_text().replace("METHODS = {\n", "METHODS = {\n" + entry))
    study.equipoise("run", "-S", "method=matching_weights", PYTHONPATH=str(library.parent))
    metrics = study.metrics()
    assert abs(metrics["ato"] - 12) < 3 * metrics["se"] < 4
    assert "Li and Greene" in study.report()
