"""A publisher's log with non-clicks, in the forms that people keep it in."""

import csv
import gzip
import io
import json
import re
import shutil
import uuid
from datetime import UTC, datetime
from importlib.metadata import EntryPoint
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bench
from bench import BenchError, load
from bench.data.readers import assemble, cells, table_files
from bench.plugins import installed

HEADER = ["impression_id", "user_id", "time", "article_id", "clicked"]
ROWS = [
    [str(day), "007", f"2024-03-{day + 5:02} 10:00:00", article, str(int(article == "abc"[day % 3]))]
    for day in range(1, 11)
    for article in "abc"
]
ARTICLES = 'article_id,title,category\na,"One, ""two""",x\nb,NA,y\nc,\'Three\' é,x\n'


def text_of(rows, **dialect):
    csv.writer(output := io.StringIO(), lineterminator="\n", **dialect).writerows(rows)
    return output.getvalue()


LOG = text_of([HEADER, *ROWS])


def write_log(content=LOG, articles=ARTICLES, name="impressions.csv"):
    shutil.rmtree("log", ignore_errors=True)
    Path("log", name).parent.mkdir(parents=True)
    Path("log", name).write_bytes(content.encode() if isinstance(content, str) else content)
    Path("log/articles.csv").write_bytes(articles.encode() if isinstance(articles, str) else articles)
    return "log"


def described(text):
    Path("log.toml").write_text(text)
    return "log.toml"


def fingerprint(path):
    return load(path).split().fingerprint


@pytest.fixture
def clean():
    return fingerprint(write_log())


def named(rows, part):
    return rows.to_arrow(part.articles.ids).to_pylist()


def with_times(spell, rows=ROWS):
    def changed(text):
        moment = datetime.fromisoformat(text).replace(tzinfo=UTC)
        return moment.strftime(spell) if isinstance(spell, str) else spell(int(moment.timestamp()))

    return text_of([HEADER, *([*row[:2], changed(row[2]), *row[3:]] for row in rows)])


def with_labels(no, yes):
    return text_of([HEADER, *([*row[:4], yes if row[4] == "1" else no] for row in ROWS)])


def test_a_log_is_split_by_time_and_no_test_click_enters_a_history():
    data = load(write_log())
    assert data.dev.ids.to_pylist() == ["9", "10"]
    assert data.dev.users.to_pylist() == ["007"] * 2
    assert named(data.train.history, data.train)[:3] == [[], ["b"], ["b", "c"]]
    assert named(data.dev.history, data.dev) == [list("bcabcabc")] * 2
    assert data.dev.articles.title.to_pylist() == ["'Three' é", "NA", 'One, "two"']


TIMES = [
    *("%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%d %H:%M:%S +0000", "%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M:%S", "%d/%m/%Y %H:%M:%S"),
    *("%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%Y-%m-%dT12:00:00.250+02:00", "%Y%m%d%H%M%S", "%b %d, %Y %H:%M"),
    *("%a, %d %b %Y %H:%M:%S GMT", "%d/%b/%Y:%H:%M:%S +0000"),
]
FORMS = {
    "blank lines": "\ufeff" + LOG.replace("\n", "\r\n\r\n") + ",,,,\n  \n",
    "mixed line ends": LOG.replace("\n", "\r\n", 3),
    "headings": LOG.replace("user_id", "User ID").replace("impression_id", "ImpressionId"),
    "index": "".join(f"{at or ''},{line},x\n" for at, line in enumerate(LOG.splitlines())),
    "reversed": text_of([HEADER, *ROWS[::-1]]),
    "semicolons": LOG.replace(",", ";"),
    "tabs": LOG.replace(",", "\t"),
    "spaces": LOG.replace(",", ", "),
    "quoted": text_of([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "title": "Export of March\n\n" + LOG.replace(",", ";"),
    "padded title": "Export,,,,\nMade:,today,,,\n" + LOG,
    "sep": "sep=;\n" + LOG.replace(",", ";"),
    "repeated row": text_of([HEADER, *ROWS, ROWS[4]]),
    "repeated header": text_of([HEADER, *ROWS[:6], HEADER, *ROWS[6:]]),
    "no impression ids": text_of(row[1:] for row in [HEADER, *ROWS]),
    "utf-16": LOG.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(LOG.encode()),
    "json lines": "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in ROWS),
    "json": json.dumps([dict(zip(HEADER, [int(row[0]), *row[1:4], row[4] == "1"], strict=True)) for row in ROWS]),
    "seconds": with_times(int),
    "fractions": with_times(lambda seconds: seconds + 0.5),
    "milliseconds": with_times(lambda seconds: seconds * 1000 + 7),
    "nanoseconds": with_times(lambda seconds: seconds * 10**9),
    **{spelling: with_times(spelling) for spelling in TIMES},
    **{yes: with_labels(no, yes) for no, yes in ("ft", "NY", ("FALSE", "TRUE"), ("0.0", "1.0"))},
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_give_the_clean_result(clean, form):
    assert fingerprint(write_log(FORMS[form])) == clean


def test_a_folder_a_pattern_and_an_archive(clean, monkeypatch):
    monkeypatch.setattr(table_files, "_ROWS_AT_ONCE", 4)
    write_log(text_of([HEADER, *ROWS[:7]]), name="Impressions/day=1/part.csv")
    columns = dict(zip(HEADER, zip(*ROWS[7:], strict=True), strict=True))
    typed = {
        "time": list(map(datetime.fromisoformat, columns["time"])),
        "impression_id": list(map(float, columns["impression_id"])),
    }
    pq.write_table(pa.table(columns | typed), "log/Impressions/part.parquet")
    Path("log/Impressions/_SUCCESS").touch()
    assert fingerprint("log") == fingerprint(shutil.make_archive("packed", "zip", ".", "log")) == clean
    assert fingerprint(described('log = "log/Impressions/**/part.*"\narticles = "log/articles.csv"')) == clean


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16), pa.binary()])
def test_parquet_with_binary_ids_and_lists(kind):
    ids = {name: uuid.uuid5(uuid.NAMESPACE_DNS, name) for name in ("007", *"abc")}
    columns = dict(zip(HEADER, zip(*ROWS, strict=True), strict=True))
    binary = {name: pa.array([ids[one].bytes for one in columns[name]], kind) for name in ("user_id", "article_id")}
    pq.write_table(pa.table(columns | binary), "impressions.parquet")
    listed = {"article_id": [str(ids[name]) for name in "abc"], "title": list("ABC")}
    pq.write_table(
        pa.table(listed | {"categories": [["x", "z"], [], None], "entities": [["p", "q"]] * 3}), "articles.parquet"
    )
    dev = load("impressions.parquet").dev
    assert dev.users[0].as_py() == str(ids["007"])
    assert (dev.articles.category.to_pylist(), dev.articles.entities[0].as_py()) == (["x", "", ""], "p, q")


@pytest.mark.parametrize("spelling", ["É", "e\u0301", "é."])
def test_a_category_is_one_in_any_spelling(spelling):
    articles = load(write_log(articles=ARTICLES.replace('",x', f'",{spelling}').replace(",x", ",é"))).dev.articles
    assert len(articles.category_names) == 2


def test_a_title_is_the_same_however_its_accents_are_encoded(clean):
    assert fingerprint(write_log(articles=ARTICLES + "c,'Three' e\u0301 ,x\n")) == clean


def test_labels_as_numpy_saves_them(clean):
    assert fingerprint(write_log(with_labels("0.000e+00", "1.000e+00"))) == clean


def test_in_a_tab_separated_list_without_quoting_a_quote_is_text():
    articles = 'article_id\ttitle\na\t"Open\nb\tSays "hi" now\nc\tPlain\n'
    assert load(write_log(articles=articles)).dev.articles.title.to_pylist() == ['"Open', "Plain", 'Says "hi" now']


@pytest.mark.parametrize("nobody", ["", "NULL"])
def test_an_empty_user_is_an_anonymous_reader(nobody):
    results, data = bench.run("covisit", write_log(LOG.replace("007", nobody))), load("log")
    assert not data.dev.history.lengths.any() and not results.scores("covisit").any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOG + "1,008,2024-03-06 10:00:00,a,0\n", "line 32: impression 1 has another user"),
        (LOG + "\n\n1,007,2024-03-06 10:00:00,a,1\n", "line 34: .*another label in .*line 2"),
        ("A title\n" + LOG + "11,007,2024-03-21 10:00:00,z,0\n", "line 33: article z is not in"),
        (LOG + "11,007,2024-03-21 10:00:00,a,2\n", "line 32: clicked must be 0 or 1"),
        (LOG + "11,007,2024-02-31 10:00:00,a,0\n", "line 32: cannot read the time"),
        (LOG + "11,007,2024-03-21 10:00:00,a,0,x\n" + LOG, "line 32: more than 5 cells"),
        (with_times("%d/%m/%y %H:%M"), "line 2: cannot read the time"),
        (with_times(lambda seconds: seconds / 86_400 + 25_569), "line 2: the number"),
        (with_times(lambda seconds: f"{seconds * 1000:.5E}"), "line 2: .*scientific notation"),
        (LOG.replace("clicked", "outcome").replace(" 10:", " 11:", 3).replace(" 10:", " 12:", 3), "looks like lists"),
        (LOG.replace("clicked", "clicked,Time").replace("0\n", "0,1\n").replace("1\n", "1,1\n"), "two columns named"),
        (LOG[:-9], "line 31: fewer than 5 cells. Is the file cut off"),
        (gzip.compress(LOG.encode())[:-20], "cut off"),
        ("// exported today\n" + FORMS["json lines"], "line 1: '// exported today' is no JSON record"),
        (FORMS["json lines"] + "\n```\n", "line 32: '```' is no JSON record"),
        (FORMS["json lines"][:-9], "cannot be read. Is it cut off"),
        (json.dumps(dict.fromkeys(HEADER, 1), indent=1)[:-4], "cannot be read. Is it cut off"),
        (",".join(HEADER), "no rows"),
        ("<html>", "HTML page"),
    ],
    ids=lambda value: "" if len(value) > 60 else None,
)
def test_bad_logs_are_refused_with_line_and_cause(text, message):
    with pytest.raises(BenchError, match=message):
        load(write_log(text))


def test_a_line_number_counts_the_lines_of_quoted_cells():
    for last, message in (("a,Again\n", "line 6: article a has a different title"), ("d,x,y\n", "line 6: more than")):
        with pytest.raises(BenchError, match=message):
            load(write_log(articles='article_id,title\na,"One\ntwo"\nb,B\nc,C\n' + last))


def refusal(path):
    with pytest.raises(BenchError) as caught:
        load(path)
    return str(caught.value)


def test_day_and_month_are_never_guessed_and_the_advice_works():
    early = ROWS[:18]
    expected, message = (
        fingerprint(write_log(text_of([HEADER, *early]))),
        refusal(write_log(with_times("%d/%m/%Y %H:%M", early))),
    )
    assert "line 2: day and month are in doubt" in message
    day_first, month_first = (
        described(f'log = "log"\n{line}') and fingerprint("log.toml")
        for line in re.findall('time_format = ".*?"', message)
    )
    assert day_first == expected != month_first


def test_other_column_names_get_a_file_to_write_that_works(clean):
    message = refusal(write_log(LOG.replace(",".join(HEADER), "request,visitor,ts,story,was_click")))
    assert "request, visitor, ts, story, was_click" in message
    assert fingerprint(described(message.partition("\n\n")[2])) == clean


def test_a_description_gives_encoding_zone_and_split(clean):
    write_log(LOG.replace(" 10:", " 11:"), ARTICLES.replace("article_id,title", "key,words").encode("cp1252"))
    assert "line 4: not UTF-8" in refusal("log")
    text = 'log = "log"\nencoding = "cp1252"\ntime_zone = "Europe/Oslo"\n{}\n'
    text += '[article_columns]\narticle_id = "key"\ntitle = "words"'
    assert fingerprint(described(text.format(""))) == clean
    for split in ("test_from = 2024-03-11", "test_share = 0.5"):
        assert len(load(described(text.format(split))).dev) == 5
    for mistake, message in (("test_from = 2025-01-01", "cannot be split"), ("test_shar = 0.5", "'test_share'")):
        assert message in refusal(described(text.format(mistake)))


def test_text_beyond_the_limit_is_refused(monkeypatch):
    for module in (cells, assemble):
        monkeypatch.setattr(module, "MAX_TEXT", 30)
    assert "title holds more than the limit of 2 GiB" in refusal(write_log())


class Pipes(bench.Reader):
    @classmethod
    def find(cls, path):
        return cls(path) if path.suffix == ".pipes" else None

    def read(self):
        rows = [cell.split("|") for cell in self.path.read_text().split("&")]
        return bench.dataset_of(self.name, pa.table(list(map(list, zip(*rows, strict=True))), names=HEADER))


def test_another_packages_reader_is_asked_first(monkeypatch):
    monkeypatch.setitem(installed("readers"), "pipes", EntryPoint("pipes", f"{__name__}:Pipes", "newsbench.readers"))
    Path("own.pipes").write_text("&".join(map("|".join, ROWS)))
    assert bench.run("mostpop", "own.pipes").split.impressions == 2


def test_export_scores_another_log_with_the_runs_histories_and_counts(cli):
    cli("run", "--models", "mostpop,covisit", "--data", write_log())
    Path("part.csv").write_text(text_of([HEADER, *ROWS[-3:]]))
    Path("next.csv").write_text(text_of([HEADER[:4], *(["1", "007", "2024-04-01 10:00:00", one] for one in "cab")]))
    for model in ("mostpop", "covisit"):
        stored = cli("export", "--model", model).stdout.splitlines()
        assert cli("export", "--model", model, "--data", "part.csv").stdout.splitlines() == stored[-3:]
    assert cli("export", "--model", "mostpop", "--data", "next.csv").stdout == "1\tc\t3\n1\ta\t3\n1\tb\t4\n"
