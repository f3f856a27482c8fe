"""Makes the report depend on protocol.json while there is one. DVC has no optional dependency."""

import shutil

import yaml
from ruamel.yaml import YAML

from equipoise.spec.file import read_text
from equipoise.study import files, layout


def update() -> bool:
    """Add the dependency to dvc.yaml or remove it, and return whether the file changed."""
    if not files.PIPELINE.exists():
        return False
    plan = files.home() / files.PROTOCOL
    if plan.exists() and not files.PROTOCOL.exists():
        # DVC's temporary copy for an experiment lacks the plan if it has not been committed.
        shutil.copyfile(plan, files.PROTOCOL)
    text, name = read_text(files.PIPELINE), files.PROTOCOL.name
    try:
        pipeline = yaml.load(text, yaml.CBaseLoader)
        dependencies = pipeline["stages"]["report"]["deps"]
    except (yaml.YAMLError, KeyError, TypeError):  # DVC explains what is wrong with such a file.
        return False
    if (name in dependencies) == files.PROTOCOL.exists():
        return False
    if name in dependencies:
        dependencies.remove(name)
    else:
        dependencies.append(name)
    lines = text.splitlines()
    line_number, column = YAML().load(text)["stages"]["report"].lc.key("deps")
    layout.replace_block(lines, line_number, column, layout.as_yaml({"deps": dependencies}))
    files.write_text(files.PIPELINE, "".join(f"{line}\n" for line in lines))
    return True
