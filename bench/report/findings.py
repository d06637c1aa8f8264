"""What a results folder shows, in a few sentences."""

from dataclasses import dataclass

from bench.evaluation.lookup import find_measure
from bench.evaluation.significance import ALPHA
from bench.report.grid import p_text
from bench.report.records import Contest, contests
from bench.results.results import Results


@dataclass(frozen=True)
class Finding:
    topic: str
    winner: str
    text: str
    """What follows the winner's name."""


def without_live(results: Results) -> list[str]:
    return [name for name, row in results.rows.items() if not row.is_live and not row.has_unknown_inputs]


def findings(results: Results) -> list[Finding]:
    overall, cold = contests(results, [find_measure("auc"), find_measure("no-history/auc")])
    if overall.is_too_small:
        return [Finding("No finding", "", f"{overall.column.n} impressions are too few to rank models by.")]
    found, blind = [_leader("Best model", overall)], without_live(results)
    best = overall.standings.order[0]
    if not blind:
        found.append(Finding("Best without live inputs", "", "Every row has live inputs, or unknown ones."))
    elif len(blind) < len(results.rows):
        (among,) = contests(results.only(blind), [overall.measure])
        first = overall.models.index(among.models[among.standings.order[0]])
        behind = "" if first == best else f" It is {_gap(overall, best, first, 'behind ' + _label(overall, best))}"
        found.append(_leader("Best without live inputs", among, behind))
    else:
        found.append(Finding("Best without live inputs", _label(overall, best), "again: no row has live inputs."))
    if cold.standings.order:
        found.append(_leader("Best at the cold start, with every history hidden", cold))
    return found


def _label(contest: Contest, at: int) -> str:
    return contest.results.rows[contest.models[at]].label


def _leader(topic: str, contest: Contest, more: str = "") -> Finding:
    first, *others = contest.standings.order
    text = f"has an AUC of {contest.means[first]:.4f}"
    if level := [_label(contest, at) for at in others if contest.standings.best[at]]:
        text += f", level with {', '.join(level)}."
    else:
        text += f", {_gap(contest, first, others[0], 'ahead of ' + _label(contest, others[0]))}" if others else "."
    row, jobs = contest.results.rows[contest.models[first]], contest.results.jobs[contest.models[first]]
    caveats = {
        " It uses live clicks.": "live" in row.inputs,
        " It uses live showings.": "showings" in row.inputs and "live" not in row.inputs,
        " Its training was cut short.": any(job.fit.cut_short for job in jobs),
        " It ran with one seed, so training noise is not covered.": row.seeded and len(jobs) == 1,
    }
    return Finding(topic, _label(contest, first), text + more + "".join(one for one in caveats if caveats[one]))


def _gap(contest: Contest, higher: int, lower: int, relation: str) -> str:
    assert contest.column.tests
    gap, margin = contest.column.tests.difference[higher, lower], contest.column.tests.margin[higher, lower]
    p = contest.standings.p_holm[higher, lower]
    verdict = "significant" if p < ALPHA else "not significant"
    stated = f"p < {p_text(p)[1:]}" if p_text(p).startswith("<") else f"p = {p_text(p)}"
    interval = f"95% interval {gap - margin:.4f} to {gap + margin:.4f}".replace("-", "−")
    return f"{gap:.4f} {relation}, which is {verdict} ({interval}; {stated} after Holm's correction)."
