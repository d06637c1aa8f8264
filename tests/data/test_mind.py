import bz2
import csv
import gzip
import io
import lzma
import random
import shutil
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bench import BenchError, load
from bench.data.readers import assemble, files, lines
from bench.data.readers.mind_news import read_news
from bench.data.splits import moment
from tests.invented import DEV, NEWS, TRAIN, read_rows, rewritten, tsv, write_mind


def fingerprint(path):
    return load(path).split().fingerprint


@pytest.fixture
def clean():
    return fingerprint(write_mind("clean"))


def is_news(rows):
    return len(rows[0]) == 8


def header(rows):
    news = ["News ID", "Category", "SubCategory", "Title", "Abstract", "URL", "Title Entities", "Abstract Entities"]
    return news if is_news(rows) else ["impression_id", "user_id", "time", "history", "impressions"]


def numbers(rows):
    return [str(at) for at in range(len(rows[0]))]


def indexed(rows):
    return [[str(at), *row] for at, row in enumerate(rows)]


def quoted(rows, quoting=csv.QUOTE_MINIMAL, delimiter="\t"):
    csv.writer(output := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(rows)
    return output.getvalue()


def with_times(spelling):
    def save(rows):
        def convert(text):
            return datetime.strptime(text, "%m/%d/%Y %I:%M:%S %p").strftime(spelling)

        return tsv(rows if is_news(rows) else [[*row[:2], convert(row[2]), *row[3:]] for row in rows])

    return save


def test_reads_text_verbatim_and_time_in_order():
    data = load(write_mind("data"))
    articles = {row["id"]: row for row in data.train.articles.to_table().to_pylist()}
    assert [(articles[row[0]]["title"], articles[row[0]]["abstract"]) for row in NEWS] == [
        tuple(row[3:5]) for row in NEWS
    ]
    assert articles["N2"]["entities"] == "Some Town"
    assert list(map(moment, data.train.times)) == ["2019-11-09 15:27:42", "2019-11-10 00:05:00", "2019-11-10 12:05:00"]
    assert data.train.history.to_arrow(data.train.articles.ids).to_pylist() == [[], *[["N1", "N2", "N1"]] * 2]
    assert data.train.clicks.to_arrow(data.train.articles.ids).to_pylist() == [["N2"], ["N3"], ["N4"]]


FORMS = {
    "header": lambda rows: tsv([header(rows), *rows]),
    "numbered header": lambda rows: tsv([numbers(rows), *rows]),
    "index": lambda rows: tsv(indexed(rows)),
    "pandas": lambda rows: quoted([["", *header(rows)], *indexed(rows)]),
    "pandas without names": lambda rows: quoted([["", *numbers(rows)], *indexed(rows)]),
    "extra columns": lambda rows: tsv([*row, "x", ""] for row in rows),
    "one extra column": lambda rows: tsv([*row, "1"] for row in rows),
    "bom": lambda rows: "\ufeff" + tsv(rows),
    "crlf": lambda rows: tsv(rows).replace("\n", "\r\n"),
    "blank lines": lambda rows: "\n" + tsv(rows).replace("\n", "\n\n\t\t \n"),
    "no final newline": lambda rows: tsv(rows)[:-1],
    "quoted": quoted,
    "all quoted": lambda rows: quoted(rows, csv.QUOTE_ALL),
    "iso": with_times("%Y-%m-%d %H:%M:%S"),
    "iso with zone": with_times("%Y-%m-%dT%H:%M:%S.000Z"),
    "ids as floats": lambda rows: tsv(rows if is_news(rows) else [[f"{row[0]}.0", *row[1:]] for row in rows]),
    "title line": lambda rows: "A report\t\t\n\n" + tsv([header(rows), *rows]),
    "commas": lambda rows: quoted(rows, delimiter=","),
    "commas and pandas": lambda rows: quoted([["", *header(rows)], *indexed(rows)], delimiter=","),
    "semicolons and numbers": lambda rows: quoted([["", *numbers(rows)], *indexed(rows)], delimiter=";"),
    "reversed rows": lambda rows: tsv(rows[::-1]),
    "reordered news": lambda rows: tsv([row[::-1] for row in [header(rows), *rows]] if is_news(rows) else rows),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_give_the_clean_result(clean, form):
    assert fingerprint(write_mind("saved", save=FORMS[form])) == clean


@pytest.mark.parametrize("lists", [False, True])
@pytest.mark.parametrize("has_names", [False, True])
def test_mind_as_parquet_is_not_taken_for_ebnerd(clean, has_names, lists):
    for file in write_mind("saved").glob("*/*.tsv"):
        rows = [[cell or None for cell in row] for row in read_rows(file)]
        if lists and not is_news(rows):
            rows = [
                [int(one), user, datetime.strptime(time, "%m/%d/%Y %I:%M:%S %p"), (read or "").split(), shown.split()]
                for one, user, time, read, shown in rows
            ]
        names = header(rows) if has_names else numbers(rows)
        pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), names=names), file.with_suffix(".parquet"))
        file.unlink()
    assert fingerprint("saved") == clean and load("saved").family == "mind"


@pytest.mark.parametrize(
    ("ending", "pack"),
    [
        (".gz", gzip.compress),
        (".bz2", bz2.compress),
        (".xz", lzma.compress),
        ("", lambda data: data.decode().encode("utf-16")),
        (".zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_files_may_be_packed_and_named_in_any_case(clean, ending, pack):
    for file in list(write_mind("saved").glob("*/*.tsv")):
        content = pack(file.read_bytes())
        file.unlink()
        file.with_name(file.name.upper() + ending).write_bytes(content)
    assert fingerprint("saved") == clean


def test_lines_may_cross_blocks(clean, monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK", 7)
    assert fingerprint("clean") == clean
    assert fingerprint(write_mind("saved", save=FORMS["pandas"])) == clean


def zipped(folder, archive, prefix=""):
    Path(archive).parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as output:
        for file in Path(folder).rglob("*.tsv"):
            output.write(file, prefix + file.relative_to(folder).as_posix())
    return Path(archive)


@pytest.mark.parametrize("prefix", ["", "MINDsmall/"])
def test_zips(clean, prefix):
    for period in ("train", "dev"):
        zipped(f"clean/{period}", f"zips/MINDsmall_{period}.zip", prefix)
    for path in ("zips", "zips/MINDsmall_train.zip", zipped("clean", "both/all.zip", prefix)):
        assert fingerprint(path) == clean


@pytest.mark.parametrize(
    "names", [("MINDsmall_train", "MINDsmall_dev"), ("train", "valid"), ("Training", "Eval"), ("train_set", "test_set")]
)
def test_folder_names(clean, names):
    assert fingerprint(write_mind("named", names=names)) == clean


def test_two_releases_in_one_folder_must_be_told_apart(clean):
    for release in ("small", "large"):
        write_mind("both", names=(f"MIND{release}_train", f"MIND{release}_dev"))
    with pytest.raises(BenchError, match="several datasets"):
        load("both")
    assert fingerprint("both/MINDsmall_train") == clean


def test_an_archive_writes_nothing(clean):
    with zipfile.ZipFile(zipped("clean", "zips/all.zip"), "a") as archive:
        archive.writestr("../escaped.txt", "x")
    assert fingerprint("zips/all.zip") == clean
    assert not list(Path().resolve().parent.rglob("escaped.txt"))


def dev_with(column, value):
    return tsv([DEV[0], [*DEV[1][:column], value, *DEV[1][column + 1 :]]])


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("behaviors", dev_with(4, "N1-1 N9-0"), r"dev.behaviors.tsv, line 2: candidate N9 is not in news"),
        ("behaviors", "\n\n" + dev_with(4, "N1-1 N2"), "line 4: candidate 'N2' has no label"),
        ("behaviors", dev_with(4, "N1-2 N2-0"), "line 2: candidate 'N1-2' has no label"),
        ("behaviors", dev_with(4, ""), "line 2: the impression has no candidates"),
        ("behaviors", dev_with(0, "7"), "line 2: impression id 7 is already used in .*line 1"),
        ("behaviors", dev_with(2, "11/31/2019 8:00:00 AM"), "line 2: cannot read the time"),
        ("behaviors", dev_with(2, "11/10/2019 8:00:00 AM"), "Dev overlaps train.*2019-11-10 08:00:00"),
        ("behaviors", with_times("%m/%d/%Y %H:%M")(DEV), "line 1: .*drop the seconds"),
        ("behaviors", tsv(DEV)[:-20], "line 2: 3 tab-separated columns.*cut off"),
        ("behaviors", tsv(row[1:] for row in DEV), "early four-column"),
        ("behaviors", tsv([["user", "id", "time", "history", "x"], *DEV]), "another order"),
        ("behaviors", tsv([header(DEV)]), "no impressions"),
        ("behaviors", dev_with(0, "1.2E+11"), "line 2: .*scientific notation"),
        ("news", tsv(NEWS) + "A report" + "\t" * 7, "line 5: .*not an article"),
        ("behaviors", "", "is empty"),
        ("behaviors", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        ("news", "<!DOCTYPE html>\n<p>Sign in", "HTML page"),
        ("news", '\ufeff<?xml version="1.0"?><Error/>', "XML page"),
        ("news", tsv(NEWS).encode("cp1252"), "line 4: not UTF-8"),
        ("news", tsv(row[::-1] for row in NEWS), r"line 1: '\[.*no article id"),
        ("news", tsv([f"On {row[0]}", *row[1:]] for row in NEWS), "line 1: 'On N1' is no article id"),
        ("news", tsv(NEWS)[:-12], "line 4: .*cut off"),
        ("news", tsv(NEWS).replace("Plain", "Other"), "line 2: article N2 has a different title.*MINDlarge"),
        ("news", 'N8\ta\tb\t"One, two"\nN9\ta\tb\tThree\n', "line 1: .*spreadsheet may have added"),
    ],
)
def test_bad_files_are_refused_with_the_cause(file, content, message):
    (write_mind("data") / "dev" / f"{file}.tsv").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(BenchError, match=message):
        load("data")


def test_cut_off_and_damaged_archives(clean):
    whole = zipped("clean", "zips/all.zip").read_bytes()
    for content, message in ((whole[:200], "cut off"), (whole[:70] + b"\0" * 20 + whole[90:], "damaged")):
        Path("zips/all.zip").write_bytes(content)
        with pytest.raises(BenchError, match=message):
            load("zips/all.zip")


def test_unknown_history_entries_are_skipped_and_counted(clean):
    data = load(write_mind("data", dev=[[*DEV[0][:3], "N8 N4 N9", DEV[0][4]], DEV[1]]))
    assert data.split().fingerprint == clean
    assert "skipped 2 history entries" in data.notes[0]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        (3, "x" * (lines.MAX_LINE + 9), "line 2: longer than"),
        (3, "N1 " * (assemble.MAX_HISTORY + 1), "line 2: a history of more than"),
        (4, "N1-0 " * (assemble.MAX_CANDIDATES + 1), "line 2: more than 100,000 candidates"),
    ],
    ids=["line", "history", "candidates"],
)
def test_limits(column, cell, message):
    (write_mind("data") / "dev/behaviors.tsv").write_text(dev_with(column, cell))
    with pytest.raises(BenchError, match=message):
        load("data")


def test_the_unpacked_size_is_limited(clean, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED", 100)
    with pytest.raises(BenchError, match="would unpack to more"):
        load(zipped("clean", "zips/all.zip"))


titles = st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from("\"', "), max_size=12)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(titles, min_size=1, max_size=5), st.sampled_from([tsv, quoted]))
def test_titles_come_back_as_written(drawn, save):
    rows = [[f"N{at}", "a", "b", title, "", "", '[{"Label": "x"}]', "[]"] for at, title in enumerate(drawn)]
    Path("news.tsv").write_bytes(save(rows).encode())
    assert sorted(read_news([Path("news.tsv")]).title.to_pylist()) == sorted(drawn)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=5)
@given(st.integers())
def test_row_and_candidate_order_change_nothing(small, split, seed):
    def shuffled(items):
        return random.Random(seed).sample(items, len(items))

    def behaviors(rows):
        return shuffled([[*row[:4], " ".join(shuffled(row[4].split()))] for row in rows])

    assert fingerprint(rewritten(small, "shuffled", shuffled, behaviors, behaviors)) == split.fingerprint


def test_splits(small, split):
    data = load(small)
    assert (len(split.train), len(split.validation), len(split.test)) == (432, 48, 32)
    assert split.train.times[-1] <= split.validation.times[0] <= split.validation.times[-1] <= split.test.times[0]
    paper, sample = data.split("paper"), data.split(test_sample=10)
    assert (len(paper.train), len(paper.validation), len(paper.test)) == (480, 16, 16)
    assert (len(sample.test), len(sample.stream)) == (10, 32)
    assert set(sample.test.ids.to_pylist()) < set(data.split(test_sample=20).test.ids.to_pylist())
    assert sample.training_fingerprint == split.training_fingerprint != paper.training_fingerprint
    assert len({split.fingerprint, sample.fingerprint, paper.fingerprint}) == 3


def test_one_label_changes_the_fingerprint(clean):
    assert fingerprint(write_mind("data", train=[[*TRAIN[0][:4], "N3-0 N4-1"], *TRAIN[1:]])) != clean


def test_the_demo_hides_its_labels_and_says_that_it_is_synthetic(small):
    train = load().train
    numbers = np.array([int(name[1:]) for name in train.articles.ids.to_pylist()])[train.candidates.values]
    places = (train.file_positions + 0.5) / train.candidates.spread(train.candidates.lengths)
    assert abs(np.corrcoef(places, train.labels)[0, 1]) < 0.03
    assert abs(np.corrcoef(numbers, train.labels)[0, 1]) < 0.06
    assert (train.history.lengths == 0).any()
    assert load(shutil.copytree(small, "copy")).synthetic


@pytest.mark.parametrize("save", [tsv, FORMS["pandas"]])
def test_real_news_rows(real_data, save):
    text = (real_data / "mind-full-rows/news.tsv").read_text(encoding="utf-8")
    rows = [line.split("\t") for line in text.rstrip("\n").split("\n")]
    Path("news.tsv").write_bytes(save(rows).encode())
    read = read_news([Path("news.tsv")]).to_table().select(["id", "category", "subcategory", "title", "abstract"])
    assert sorted(list(row.values()) for row in read.to_pylist()) == sorted(row[:5] for row in rows)
    assert len(read) == len(read_rows("news.tsv")) - (save is not tsv) == 2000
