from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import bench
from bench import BenchError, load

ARTICLES = {
    "article_id": [1, 2, 3],
    "title": ["Første", "Anden", "Tredje"],
    "subtitle": ["", None, "Mere"],
    "category_str": ["sport", "sport", "krimi"],
    "subcategory": [[196, 227], [], None],
    "total_inviews": [9, 9, 9],
}


def write_ebnerd(articles=ARTICLES, clicked=(2,)):
    for name, day in (("train", 1), ("validation", 9)):
        Path("eb", name).mkdir(parents=True, exist_ok=True)
        behaviors = {
            "impression_id": [10, 11, 12],
            "user_id": [5, 6, 5],
            "impression_time": [datetime(2023, 5, day, hour) for hour in (7, 8, 9)],
            "article_ids_inview": [[2, 1], [3, 1, 2], [1, 3]],
            "article_ids_clicked": [list(clicked), [1, 1], [3]],
        }
        pq.write_table(pa.table(behaviors), f"eb/{name}/behaviors.parquet")
        pq.write_table(pa.table({"user_id": [5], "article_id_fixed": [[3, 1]]}), f"eb/{name}/history.parquet")
    if articles:
        pq.write_table(pa.table(articles), "eb/articles.parquet")
    return "eb"


def named(rows, part):
    return rows.to_arrow(part.articles.ids).to_pylist()


def test_ebnerd():
    dev = load(write_ebnerd()).dev
    assert named(dev.clicks, dev) == [["2"], ["1"], ["3"]]
    assert named(dev.history, dev) == [["3", "1"], [], ["3", "1"]]
    assert dev.articles.subcategory.to_pylist() == ["sport", "sport 196", "krimi"]
    before = load("eb").split().fingerprint
    assert load(write_ebnerd(ARTICLES | {"total_inviews": [1, 2, 3]})).split().fingerprint == before


def test_an_ebnerd_history_holds_only_clicks_before_the_impression():
    write_ebnerd()
    dates = [datetime(2023, 5, 9, hour) for hour in (8, 1, 7, 9)]  # the impressions of reader 5 are at 7 and 9
    histories = {
        "user_id": [6, 5],
        "article_id_fixed": [[1], [2, 3, 1, 1]],
        "impression_time_fixed": [dates[:1], dates],
    }
    pq.write_table(pa.table(histories), "eb/validation/history.parquet")
    dev = load("eb").dev
    assert named(dev.history, dev) == [["3"], [], ["3", "1", "2"]]
    pq.write_table(pa.table(histories | {"impression_time_fixed": [dates, dates]}), "eb/validation/history.parquet")
    with pytest.raises(BenchError, match="row 1: impression_time_fixed and article_id_fixed differ"):
        load("eb")


def test_ebnerd_refuses_a_click_that_was_not_shown():
    with pytest.raises(BenchError, match="row 1: the clicked article 3 was not in view"):
        load(write_ebnerd(clicked=[3]))


def test_without_articles_only_textless_models_run(cli):
    output = cli("run", "--models", "recentpop,nrms", "--data", write_ebnerd(None))
    assert "nrms: these read article text" in output.stderr
    assert list(bench.Results().rows) == ["recentpop"]
    assert "gini" not in cli("table", "--format", "json").stdout
    assert "no article categories" in cli("table", "--table", "3", status=1).stderr
    assert "no articles file" in cli("run", "--models", "nrms", "--data", "eb", status=1).stderr


def test_real_ebnerd(real_data):
    results = bench.run("recentpop,ctr", real_data / "ebnerd-demo")
    assert results.split.impressions == 25_356
    assert min(results.value("ctr"), results.value("recentpop")) > 0.6
