"""`make gpu`. It runs from a clone that is not installed, so it first registers the models as an install would."""

import os
import sys
import tempfile
import tomllib
from importlib.metadata import distributions
from pathlib import Path


def register(folder):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (metadata := folder / "newsbench-0.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: newsbench\nVersion: {project['version']}\n")
    lines = []
    for group, points in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    sys.path.append(str(folder))


with tempfile.TemporaryDirectory() as scratch:
    os.environ["NEWSBENCH_CACHE"] = scratch
    if not list(distributions(name="newsbench")):
        register(Path(scratch))
    from tests.gpu.checks import check_all

    sys.exit(check_all(Path(scratch), sys.argv[1:]))
