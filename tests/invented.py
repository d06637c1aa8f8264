"""Small invented data, and shorthands for using it."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from bench.data.articles import Articles
from bench.data.ragged import Ragged
from bench.data.readers.assemble import assemble
from bench.evaluation.judged import Evidence
from bench.evaluation.lookup import find_metric
from bench.evaluation.summary import per_impression
from bench.execution.worker import fit_model
from bench.model import FitContext
from bench.results.results import Results

NEWS = [
    ["N1", "sports", "soccer", '"Open quote', "", "", "[]", "[]"],
    ["N2", "sports", "tennis", "Plain", "An abstract, with a comma", "", '[{"Label": "Some Town"}]', "[]"],
    ["N3", "news", "local", 'Says "hi" now', '"All of it quoted"', "", "[]", "[]"],
    ["N4", "food", "recipes", "NA", "Crème brûlée", "", "[]", "[]"],
]
TRAIN = [
    ["1", "U1", "11/10/2019 12:05:00 AM", "N1 N2 N1", "N3-1 N4-0"],
    ["2", "U2", "11/9/2019 3:27:42 PM", "", "N1-0 N2-1 N3-0"],
    ["3", "U1", "11/10/2019 12:05:00 PM", "N1 N2 N1", "N4-1 N3-0"],
]
DEV = [
    ["7", "U3", "11/11/2019 9:00:00 AM", "N4", "N2-0 N1-0 N3-1"],
    ["1", "U2", "11/11/2019 8:00:00 AM", "", "N4-1 N1-0"],
]


def tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def write_mind(folder, news=NEWS, train=TRAIN, dev=DEV, save=tsv, names=("train", "dev")):
    for name, behaviors in zip(names, (train, dev), strict=True):
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        for file, rows in (("news.tsv", news), ("behaviors.tsv", behaviors)):
            Path(folder, name, file).write_bytes(save(rows).encode())
    return Path(folder)


def read_rows(file):
    return [line.split("\t") for line in Path(file).read_text().splitlines()]


def rewritten(source, folder, news=list, train=list, dev=list):
    """A copy of a MIND folder whose rows went through these functions."""
    files = ("train/news.tsv", "train/behaviors.tsv", "dev/behaviors.tsv")
    return write_mind(
        folder, *(change(read_rows(source / file)) for change, file in zip((news, train, dev), files, strict=True))
    )


def with_uneven_texts(source, folder):
    """A copy whose titles and abstracts have many lengths, some empty. Simulated ones all have one length."""

    def news(rows):
        return [
            [*row[:3], " ".join((row[3].split() * 4)[: at % 21]), row[3] * (at % 3), *row[5:]]
            for at, row in enumerate(rows)
        ]

    return rewritten(source, folder, news)


def ragged(rows, dtype=np.int32):
    return Ragged.from_lengths(np.array([x for row in rows for x in row], dtype), np.array(list(map(len, rows)), int))


def impressions(labels, candidates=None, histories=None, times=None, categories=None):
    """Impressions in the given order. Article n is row n; by default the candidates are 0, 1, ..."""
    candidates = candidates or [range(len(row)) for row in labels]
    count = len(categories) if categories else 1 + max(map(max, candidates))
    ids = [f"N{number:06}" for number in range(count)]
    articles = Articles.from_table(pa.table({"id": ids, "title": ids, "category": list(categories or "c" * count)}))
    names = pa.array([f"{number:06}" for number in range(len(labels))])
    clock = np.arange(len(labels)) if times is None else np.array(times)
    history = ragged(histories or [[]] * len(labels))
    return assemble(articles, names, names, clock, history, ragged(candidates), ragged(labels).values, str)


def fitted(model, split, context=None):
    fit_model(model, split, context or FitContext())
    return model


def asked(model, split, part=None):
    return (split.test if part is None else part).requests().seen_by(model.inputs, split.log)


def scored(model, split):
    return model.score(asked(model, split))


def values_of(truth, scores, *metrics):
    """Per impression, of metrics that need only the truth."""
    return per_impression(Evidence(truth, None, None), scores, [find_metric(name) for name in metrics])


ROOT = Path(__file__).parents[1]
EXAMPLE = f"{ROOT}/docs/examples/my_model.py:MyModel"
NETWORK = f"{ROOT}/docs/examples/my_network.py:MyNetwork"


def broken(name):
    return f"{ROOT}/tests/broken_models.py:{name}"


def write_model(file, top="", sign="1", body="pass", name="Mine", base="bench.Recommender"):
    """A user's model whose scores are a fixed order times the expression `sign`."""
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(
        f"import os, sys\nfrom pathlib import Path\nimport bench\n{top}\n"
        f"class {name}({base}):\n    {body}\n"
        "    def score(self, requests):\n"
        f"        return ({sign}) * (requests.articles.id_hashes[requests.candidates.values] % 97 + 1.0)\n"
    )


def unpack_release(format=1):
    """Into the working folder: `stored`, as 0.2.0 or 0.3.0 wrote it, with its data, tiny models and bench.toml."""
    with zipfile.ZipFile(ROOT / f"tests/fixtures/format-{format}-models.zip") as archive:
        archive.extractall()


def command(*arguments, status=0, **environment):
    """`bench` as a process of its own."""
    line = [sys.executable, "-m", "bench", *map(str, arguments)]
    output = subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)
    assert output.returncode == status, output.stderr
    return output


def done_again(output):
    return [line.split()[0] for line in output.stderr.splitlines() if " AUC " in line]


def flipped(rows):
    return [[*row[:4], row[4].replace("-0", "-x").replace("-1", "-0").replace("-x", "-1")] for row in rows]


def all_scores(folder=None):
    """Every stored score of a results folder."""
    results = Results(folder)
    return {
        (model, view, seed): results.scores(model, view, seed).tolist()
        for model, row in results.rows.items()
        for view in ("all", "no-history")
        for seed in range(len(row.jobs))
    }
