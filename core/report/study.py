"""Lay out the sections that a report has on a study."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ..analysis.groups import shown_key
from ..studies.charts import history_chart, setting_charts
from ..studies.results import FRESH_HEADINGS, Results
from ..util.formatting import format_share
from .charts import scatter_chart
from .html import Child, table, tag
from .page import Sections

_TRIALS_WITHOUT_FRESH_SEEDS = 5


def runs_to_show(results: Results) -> dict[str, list[str]]:
    """Return the names of the run folders for each curve: the runs on fresh seeds, or until then the best trials."""
    plan = results.plan
    repeated = {
        results.title_of(each.trial): [plan.folder_of(each.trial.number, seed).name for seed in each.trial.fresh_scores]
        for each in results.fresh
        if each.scores
    }
    best = sorted(results.trials, key=lambda each: each.merit, reverse=True)[:_TRIALS_WITHOUT_FRESH_SEEDS]
    return repeated or {results.title_of(each): [plan.folder_of(each.number).name] for each in best}


def sections(results: Results) -> tuple[Sections, Sections]:
    """Return the sections that open the report, and those that follow its curves."""
    rows = map(results.trial_row, sorted(results.trials, key=lambda each: each.merit, reverse=True))
    failures = (tag("p", f"Trial {e.number} failed: {e.problem}", class_="error") for e in results.trials if e.problem)
    headings = [re.sub("[_.]", "\\g<0>\u200b", each) for each in results.trial_headings()]  # so that they can wrap
    later = {"The search": list(_search(results)), "Trials": [table(headings, rows, "dense"), *failures]}
    return {"Result": list(_result(results))}, later


def _result(results: Results) -> Iterator[Element]:
    yield tag("p", tag("b", results.conclusion.verdict), " ", results.conclusion.details)
    if not results.is_complete:
        yield tag("p", f"The study is not complete: {results.progress}. {results.problem}", class_="caution")
    if results.fresh:
        yield table(list(FRESH_HEADINGS), results.fresh_rows(), "figures")
        steps = results.plan.start.steps
        score = f"A score is the {results.score_title.lower()} at the end of a budget of {steps:,} steps."
        meanings = (f"{heading}: {text[0].lower()}{text[1:]}" for heading, text in list(FRESH_HEADINGS.items())[1:])
        yield tag("p", " ".join([score, *meanings]), class_="muted")
    if best := results.best:
        rows = (
            [
                shown_key(each.key),
                *(results.text_of(trial, each.key) for trial in (best, results.trials[0])),
                str(each).partition("=")[2],
            ]
            for each in results.plan.space
        )
        yield table(["Setting", "In best.yml", "At the start", "Searched"], rows)


def _search(results: Results) -> Iterator[Element]:
    best = results.best.number if results.best else None
    charts = (history_chart(results), *setting_charts(results))
    yield tag("div", *(scatter_chart(each, best) for each in charts), class_="charts small")
    yield tag(
        "p",
        "Grey trials were ended early, so their scores are of fewer steps. The ring marks best.yml.",
        class_="muted",
    )
    if shares := results.importances.shares:
        yield tag("h3", "Rough importances")
        rows: list[list[Child]] = [
            [shown_key(key), tag("meter", value=f"{share:.3f}"), format_share(share)] for key, share in shares.items()
        ]
        yield table(["Setting", "", "Share"], rows)
        yield tag("p", results.importances.caution, class_="caution")
