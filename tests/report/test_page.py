"""The report, in a browser, with thirty rows."""

import re
import shutil
import subprocess
import sys
from contextlib import chdir
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest

import bench
from bench.evaluation.lookup import find_measure
from bench.report.grid import p_text
from bench.report.records import contests
from tests.invented import ROOT
from tests.latex import compiled, document, needs_latex

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
NAME = "=a_b & 50% <i> </script> λ"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
A4_PIXELS = 688
"""Between the margins."""
CUT = '''
class Cut(MyModel):
    """Stops early."""
    def fit(self, train, validation, context):
        context.report.update(cut_short=True, steps=5, curve=[{"step": 1, "auc": 0.5}, {"step": 5, "auc": 0.6}])
'''


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Several runs and a bench.toml. Many rows lie on the same spot."""
    with chdir(folder := tmp_path_factory.mktemp("page")):
        Path("my_model.py").write_text((ROOT / "docs/examples/my_model.py").read_text() + CUT)
        variants = [f'[last-{n}-clicks]\nbase = "my_model.py:MyModel"\nhistory = {n}\n' for n in range(1, 48, 3)]
        variants += [f'[window-of-{n}-hours]\nbase = "recentpop"\nhours = {n}\n' for n in range(3, 30, 3)]
        Path("bench.toml").write_text("".join(variants) + '[tables.main]\ncolumns = ["ndcg@3"]\nours = "Cut"\n')
        bench.run(
            "mostpop,ctr,my_model.py:Cut," + ",".join(re.findall(r"\[(.*)\]", "".join(variants))),
            settings={"ctr.hours": 30},
        )
        results = bench.run("random", seeds=2)
        bench.export(results, "mostpop", output="scores.tsv")
        bench.import_predictions(results, "scores.tsv", NAME)
        bench.sweep("recentpop", "hours", [1, 24])
        bench.write_report(bench.Results(), "report.html", columns="ndcg@3")
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return bench.Results(folder / "results/demo")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser, folder):
    page, problems = browser.new_page(offline=True, permissions=["clipboard-read", "clipboard-write"]), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    page.goto((folder / "report.html").as_uri())
    yield page
    page.context.close()
    assert not problems


def boxes(page, selector):
    return page.eval_on_selector_all(selector, "all => all.map(one => one.getBoundingClientRect().toJSON())")


def test_it_opens_with_the_finding(page, results):
    best, blind, cold = page.locator("#findings li").all_inner_texts()
    ranked = sorted(results.rows, key=results.value, reverse=True)
    assert f"{results.rows[ranked[0]].label} has an AUC of {results.value(ranked[0]):.4f}" in best
    assert f"{results.value(ranked[0]) - results.value(ranked[1]):.4f} ahead of" in best
    (contest,) = contests(results, [find_measure("auc")])
    p = contest.standings.p_holm[*(contest.models.index(name) for name in ranked[:2])]
    assert ("which is significant" in best) == (p < 0.05) and p_text(p).lstrip("<") in best
    first_blind = next(name for name in ranked if "live" not in results.rows[name].inputs)
    assert f"{results.value(ranked[0]) - results.value(first_blind):.4f} behind CTR" in blind and "level with" in blind
    assert f"{results.value(first_blind):.4f}" in blind and "without live inputs" in blind and "cold start" in cold
    assert boxes(page, "#findings")[0]["bottom"] < boxes(page, "table")[0]["top"]


def test_the_leaderboard_is_ranked_and_can_be_filtered_and_sorted(page):
    rows = page.locator(".ranking tr[data-label]:visible")

    def values():
        return [float(one) for one in rows.evaluate_all("rows => rows.map(row => row.cells[1].dataset.value)")]

    assert len(values()) == 30 and values() == sorted(values(), reverse=True)
    ranks = [int(rank) for rank in rows.locator(".rank").all_inner_texts()]
    assert ranks == [1 + sum(other > value + 1e-12 for other in values()) for value in values()]
    assert NAME in "".join(rows.all_inner_texts()) and not page.locator("i").count()
    page.fill("#filter", "WINDOW")
    assert rows.count() == 9
    page.fill("#filter", "")
    page.select_option("#ranking", "Without live inputs")
    assert rows.count() == 18 and rows.first.locator("td .best").count()
    for _ in range(2):
        page.locator(".ranking:visible").get_by_role("button", name="AUC").click()
    assert values() == sorted(values())


def test_the_reader_picks_the_metric_and_slice_and_sees_p_values(page, results):
    page.select_option("#metric", "ndcg@3")
    page.select_option("#slice", "personal")
    (contest,) = contests(results, [find_measure("personal/ndcg@3")])
    order = contest.standings.order
    assert page.locator("#intervals .mean").all_text_contents() == [f"{contest.means[at]:.4f}" for at in order]
    last = page.locator(".pairs").first.locator("tbody tr").last.locator("td").first
    assert p_text(contest.standings.p_holm[order[0], order[-1]]).lstrip("<") in last.locator("small").inner_text()
    assert f"{contest.means[order[-1]] - contest.means[order[0]]:.4f}" in last.inner_text()
    assert page.locator(".pairs td small:visible").count() == 30 * 29 // 2
    page.select_option("#metric", "tradeoff")
    assert "not tested" in page.inner_text("#picked") and not page.is_visible("#pairs")
    page.select_option("#metric", "freshness@5")
    page.select_option("#slice", "cold-users")
    assert "too small" in page.inner_text("#picked") and not page.locator(".differs").count()
    means = [float(mean) for mean in page.locator("#intervals .mean").all_text_contents()]
    assert means == sorted(means)


@pytest.mark.parametrize(("title", "count"), [("Accuracy against diversity", 30), ("Accuracy against cost", 29)])
def test_every_point_has_a_name_that_nothing_covers(page, results, title, count):
    figure = f"figure[data-title='{title}']"
    names, frame = boxes(page, f"{figure} [id^=name-]"), boxes(page, f"{figure} svg")[0]
    assert len(names) == count == page.locator(f"{figure} [id^=line-]").count()
    assert set(page.locator(f"{figure} [id^=name-] text").all_text_contents()) <= {
        row.label for row in results.rows.values()
    }
    for one, other in combinations(names, 2):
        assert not (
            one["left"] < other["right"]
            and other["left"] < one["right"]
            and one["top"] + 1 < other["bottom"]
            and other["top"] + 1 < one["bottom"]
        )
    assert all(frame["left"] < one["left"] and one["right"] < frame["right"] for one in names)
    places = [list(results.rows).index(name) for name in ("ctr", "Cut", "random")]
    looks = [page.locator(f"{figure} #point-{at} use").get_attribute("style") for at in places]
    assert len(set(looks)) == 3 and "cut short" in page.text_content(f"{figure} svg")


def test_it_explains_itself_where_things_stand(page, results):
    assert "“History hidden” is the cold start" in page.inner_text("body")
    described = dict(zip(*(page.locator(f"#models + dl {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))
    assert len(described) == 30 and described["Cut"].startswith("Stops early.") and "live" in described["MostPop"]
    meanings = {}
    for block in page.locator(".block:has(table.sortable)").all():
        notes = block.locator("[data-letter]").evaluate_all(
            "all => all.map(one => [one.dataset.letter, one.textContent])"
        )
        raised = block.locator("table sup").all_text_contents()
        assert set(re.findall("[a-z]'*", " ".join(raised))) == {letter for letter, _ in notes}
        assert all(meanings.setdefault(letter, text) == text for letter, text in notes)
        assert all(f"{mark}:" in block.locator("p.note").text_content() for mark in set("†‡?") & set("".join(raised)))
    assert len(meanings) > 26
    key = page.locator(".block:has([data-name=diversity]) .key").inner_text()
    assert all(f"{heading}:" in key for heading in ("HR@k", "NDCG@k", "Gini@k", "Topic@k", "New@k", "Tradeoff"))


def copied(page, block, name):
    block.get_by_role("button", name=name).click()
    block.get_by_text(f"{name} copied.").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


@needs_latex
def test_each_table_copies(page, folder, results):
    own = page.locator(".block:has([data-name=main])")
    assert (
        copied(page, own, "CSV").splitlines()[1].split(",")[:5]
        == bench.table(results, "main", "csv", config=folder / "bench.toml").splitlines()[1].split(",")[:5]
    )
    assert "| Improvement |" in copied(page, own, "Markdown")
    tables = [copied(page, block, "LaTeX") for block in page.locator(".block:visible").all()]
    assert len(tables) == 9
    pairs = page.locator("#pairs")
    compiled(
        document(
            "\\clearpage".join(
                one if "table*" in one else rf"\noindent\resizebox{{9cm}}{{!}}{{{one}}}" for one in tables
            )
        )
    )
    assert len(copied(page, pairs, "CSV").splitlines()) == 1 + 435 and f'"\'{NAME}"' in copied(
        page, pairs, "Markdown"
    ) + copied(page, pairs, "CSV")


def test_each_figure_saves(page):
    figures = page.locator("figure").all()
    assert len(figures) == 5
    for figure in figures:
        for form in ("SVG", "PNG"):
            with page.expect_download() as download:
                figure.get_by_role("button", name=form).click()
            content = Path(download.value.path()).read_bytes()
            assert (
                content.startswith(b"\x89PNG") if form == "PNG" else ElementTree.fromstring(content).tag.endswith("svg")
            )
            assert len(content) > 3000


def test_it_prints_whole_on_a4(page):
    page.emulate_media(media="print", color_scheme="dark")
    page.set_viewport_size({"width": A4_PIXELS, "height": 1000})
    assert max(box["right"] for box in boxes(page, "th, td, svg, pre")) <= A4_PIXELS + 1
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert re.search(rb"/MediaBox \[0 0 59[45][.\d]* 84[12]", page.pdf(prefer_css_page_size=True))


def test_a_phone_shows_which_tables_scroll(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.locator(".block:has([data-name=slices]) .hint").wait_for()
    page.wait_for_function(
        "[...document.querySelectorAll('.scroll')]"
        ".every(one => one.previousElementSibling.hidden === one.scrollWidth <= one.clientWidth + 1)"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert not page.is_visible(".block:has([data-name=main]) .hint")


def test_it_follows_dark_mode(page):
    page.emulate_media(color_scheme="dark")
    colours = page.evaluate(
        "['backgroundColor', 'color'].map(name => getComputedStyle(document.querySelector('td'))[name])"
    )
    paper, ink = (int(re.search(r"\d+", colour)[0]) for colour in colours)
    assert (
        paper < 40 and ink > 200 and "invert" in page.evaluate("getComputedStyle(document.querySelector('svg')).filter")
    )


def test_its_commands_give_the_same_table(page, folder, results, monkeypatch):
    shutil.copy(folder / "my_model.py", ".")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    subprocess.run(["bash", "-ec", page.locator("pre").first.text_content()], check=True, capture_output=True)
    made = [name for name in results.rows if name != NAME]
    assert bench.table(bench.Results("results/again"), "mind") == bench.table(results.only(made), "mind")


def test_it_quotes_titles_only_on_request(folder, results):
    test = bench.load().split().test
    title = test.articles.title[test.clicks.values[0]].as_py()
    assert title not in (folder / "report.html").read_text(encoding="utf-8")
    assert title in bench.write_report(results.only(["ctr"]), "quoting.html", examples=2).read_text(encoding="utf-8")
