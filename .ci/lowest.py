"""Print pip constraints that hold each dependency at its declared minimum."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
for_users = [line for extra in extras.keys() - {"all", "test", "lint"} for line in extras[extra]]
for requirement in sorted(project["dependencies"] + for_users):
    name, minimum = requirement.split(">=")  # fails on a dependency that declares none
    print(f"{name.partition('[')[0]}=={minimum}")
