"""What a reader must be told beside the numbers."""

from collections.abc import Collection
from statistics import fmean

from bench.report.definition import Definition
from bench.results.results import Results
from bench.store.records import RowRecord, SplitRecord

_FACTS = {"tagged_share": "Candidates tagged", "unseen_share": "Candidates never seen in training"}
FEW_SEEDS = "?: not significant only because the seeds are too few for their spread; this is no tie."
LOWER = "↓: lower is better."


def data_name(name: str, synthetic: bool) -> str:
    return f"{name} (SYNTHETIC data: says nothing about real news)" if synthetic else name


def data_caption(split: SplitRecord, name: str | None = None) -> str:
    text = f"{data_name(name or split.name, split.synthetic)}, {split.options.split} split, "
    text += f"{split.impressions:,} test impressions"
    if split.sampled_from:
        text += f" sampled from {split.sampled_from:,}"
    if split.labelled and (left_out := split.impressions - split.judged):
        text += f", of which {left_out:,} are left out for lacking a click or a non-click"
    return f"{text}. {split.caption}".strip()


def marks_caption(definition: Definition, reference_label: str | None, has_lower: bool) -> str:
    test = "paired two-sided t-test, p < 0.05, errors clustered by user, Holm's correction over"
    emphasis = "Bold: best. Underlined: second best." if definition.underlines else "Bold: best."
    if reference_label is None:
        relation = "worse than" if has_lower else "below"
        return f"{emphasis} †: significantly {relation} the best ({test} the column's pairs)."
    marks = f"†: significantly worse than {reference_label}; ‡: significantly better ({test} these comparisons)."
    if definition.ablation:
        return f"{emphasis} In brackets: the change from {reference_label}. {marks}"
    return f"{emphasis} {marks} The improvement, and its corrected p, are against the best other row."


def seeds_caption(datasets: Collection[Results], rename: dict[str, str]) -> str:
    rows = [(name, row) for results in datasets for name, row in results.rows.items()]
    seeds = sorted({len(row.jobs) for _, row in rows} - {1})
    if not seeds:
        return "One seed: training noise is not covered."
    text = f"Mean ± standard deviation over {' or '.join(map(str, seeds))} seeds, whose variance the test includes."
    single = dict.fromkeys(rename.get(name, row.label) for name, row in rows if len(row.jobs) == 1 and row.seeded)
    return text + (f" One seed, so training noise is not covered: {', '.join(single)}." if single else "")


def facts_caption(results: Results, rename: dict[str, str]) -> str:
    sentences = []
    for fact in dict.fromkeys(fact for jobs in results.jobs.values() for fact in jobs[0].facts):
        seeds = {model: [job.facts[fact] for job in jobs if fact in job.facts] for model, jobs in results.jobs.items()}
        shares = [f"{rename.get(one, results.rows[one].label)} {fmean(seeds[one]):.0%}" for one in seeds if seeds[one]]
        sentences.append(f"{_FACTS.get(fact, fact)}: {', '.join(shares)}.")
    return " ".join(sentences)


def kind_of(row: RowRecord) -> str:
    """For a figure's legend."""
    return "Live inputs" if row.is_live else "Inputs unknown" if row.has_unknown_inputs else "No live inputs"


def row_notes(results: Results, model: str) -> list[str]:
    notes, row = [], results.rows[model]
    if "live" in row.inputs:
        notes.append("Uses live clicks, so it knows more than the others.")
    elif row.is_live:
        notes.append("Uses live showings, though no live clicks, so it knows more than the others.")
    if steps := [job.fit.steps for job in results.jobs[model] if job.fit.cut_short]:
        notes.append(f"Training was cut short at {max(steps):,} steps.")
    if row.has_unknown_inputs:
        notes.append("Imported predictions; what they were made from is unknown.")
    if row.sources:
        notes.append(f"Built on the scores of {', '.join(row.sources)}, whose marks and costs it inherits.")
    if model in results.outdated:
        notes.append(results.outdated[model])
    if row.settings_note:
        notes.append(row.settings_note)
    return notes
