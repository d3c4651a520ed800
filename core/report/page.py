"""Lay out the sections of a report."""

import base64
import itertools
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from ...resources import RESOURCES
from ..analysis import groups as comparing
from ..analysis.groups import ComparedRun, Group
from ..analysis.intervals import Statistic, student_t
from ..runs import metrics
from ..runs.logs.reader import natural_order
from ..runs.status import State
from ..util.formatting import MISSING, counted, format_share, format_value
from ..version import __version__
from .charts import MOST_POINTS, Line, chart, combined, legend_of, swatch
from .clip import Clip
from .html import Child, table, tag

CHARTS = {
    "Evaluation reward": (metrics.EVAL_REWARD,),
    "Training reward": (metrics.EPISODE_REWARD, metrics.MEAN_REWARD),
    "Evaluation success rate": (metrics.EVAL_SUCCESS,),
    "Training success rate": (metrics.EPISODE_SUCCESS, metrics.MEAN_SUCCESS),
    "Episode length": (metrics.EPISODE_LENGTH, "rollout/ep_len_mean"),
}
"""The metrics that each chart can show. A run gives the first that it has."""

Sections = dict[str, list[Element]]

_CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; media-src data:"


@dataclass(frozen=True)
class RunDetails:
    """These are the parts of a run that a report shows beside its settings and final scores."""

    lines: dict[str, Line]
    evaluation_step: int
    evaluation_deviation: float | None
    """The step of its last evaluation, and the standard deviation of that one's episodes."""
    versions: dict[str, str]


class Page:
    """Build the page for some groups of runs, which come best first."""

    def __init__(self, groups: Sequence[Group], details: Mapping[Path, RunDetails], statistic: Statistic) -> None:
        self._groups = groups
        self._details = details
        self._statistic = statistic
        self._runs = [each for group in groups for each in group.members]

    def html(self, title: str, clip: Clip, notes: Sequence[str], study: tuple[Sections, Sections] | None = None) -> str:
        """Return the whole document. `notes` say what could not be read.

        `study` has the sections that take the place of the final scores, and those that follow the curves.
        """
        style = (RESOURCES / "report.css").read_text(encoding="utf-8")
        head = tag(
            "head",
            tag("meta", charset="utf-8"),
            tag("meta", http_equiv="Content-Security-Policy", content=_CONTENT_SECURITY_POLICY),
            tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
            tag("title", title),
            tag("style", style),
        )
        cautions = (tag("p", each, class_="caution") for each in itertools.chain(notes, self._cautions()))
        first, later = study or ({"Final scores": [*self._scores(), *cautions]}, {})
        sections = {
            **first,
            "The agent": list(_film(clip)),
            "Curves": list(self._curves()),
            **later,
            "Findings and notes": list(self._findings()),
            "Settings": list(self._settings()),
            "Versions": list(self._versions()),
        }
        subject = "A study" if study else counted(len(self._runs), "run")
        written = f"{subject}. Written by Reins {__version__} on {time.strftime('%Y-%m-%d')}."
        body = tag("body", tag("h1", title), tag("p", written, class_="muted"))
        body.extend(tag("section", tag("h2", heading), *parts) for heading, parts in sections.items() if parts)
        return "<!DOCTYPE html>\n" + tostring(tag("html", head, body, lang="en"), "unicode", method="html")

    def _scores(self) -> Iterator[Element]:
        if not (measure := comparing.common_measure(self._runs)):
            yield tag("p", "No run has a reward yet.")
            return
        success = comparing.success_measure(self._runs)
        marks = comparing.marks(self._groups, self._statistic)
        rows = []
        has_episode_intervals = False
        for style, group in enumerate(self._groups):
            score, *ends = group.summary(measure, self._statistic) or [None]
            over = "seeds"
            if not ends and (interval := self._interval_over_episodes(group, measure)):
                ends = list(interval[:2])
                over = f"{interval[2]:,} episodes"
                has_episode_intervals = True
            scored = len(group.scores(measure))
            cells: dict[str, Child] = {
                "": tag("span", swatch(style), group.name, *(tag("mark", each) for each in marks[style])),
                "Runs": f"{scored:,} of " * (scored < len(group.members)) + f"{len(group.members):,}",
                "At step": _span(
                    self._step_of_score(each, measure) for each in group.members if measure in each.final_scores
                ),
                "Score": tag("b", format_value(score)),
                "95 % interval": f"{' to '.join(map(format_value, ends))}, over {over}" if ends else MISSING,
            }
            if success:
                cells["Success"] = format_share(next(iter(group.summary(success, self._statistic)), None))
            rows.append(cells)
        yield table(list(rows[0]), (list(each.values()) for each in rows), "figures")
        method = f"A score is {comparing.MEASURES[measure]}."
        if len(self._groups) < len(self._runs):
            method += f" Of several runs it is the {self._statistic.value}, with a bootstrap interval."
        if has_episode_intervals:
            method += (
                " An interval over episodes is for that one policy: another seed may train to quite another score."
            )
        yield tag("p", method, class_="muted")

    def _cautions(self) -> Iterator[str]:
        unfinished: dict[State, list[str]] = {}
        for run in (each.run for each in self._runs if not each.run.log_files):
            if run.status.state is not State.FINISHED:
                unfinished.setdefault(run.status.state, []).append(run.name)
        for state, names in unfinished.items():
            yield f"Not finished, but {state.value}: {', '.join(names)}."
        if len({each.settings.get("env") for each in self._runs} - {None}) > 1:
            yield "These runs are of different environments, whose scores cannot be compared."
        yield from comparing.cautions(self._groups)

    def _step_of_score(self, run: ComparedRun, measure: str) -> int:
        return self._details[run.run.path].evaluation_step if measure == metrics.EVAL_REWARD else run.run.status.steps

    def _interval_over_episodes(self, group: Group, measure: str) -> tuple[float, float, int] | None:
        """Return the ends of the interval of a single run's last evaluation, and its number of episodes."""
        run = next((each for each in group.members if measure in each.final_scores), None)
        if not run or measure != metrics.EVAL_REWARD or run.run.log_files or run.settings.get("script"):
            return None  # a script chooses its own number of episodes
        deviation = self._details[run.run.path].evaluation_deviation
        count = run.settings.get("eval.episodes", 0)
        if deviation is None or count < 2:
            return None
        half = student_t(count - 1) * deviation / math.sqrt(count - 1)  # the deviation is of the population
        return run.final_scores[measure] - half, run.final_scores[measure] + half, count

    def _curves(self) -> Iterator[Element]:
        figures = []
        for title, names in CHARTS.items():
            lines = {style: line for style, group in enumerate(self._groups) if (line := self._line(group, names))}
            figures += [chart(title, lines)] if lines else []
        best = self._groups[0]
        logged = {name for each in best.members for name in self._details[each.run.path].lines}
        if terms := sorted(name for name in logged if name.startswith(metrics.REWARD_TERMS)):
            lines = {style: line for style, name in enumerate(terms) if (line := self._line(best, (name,)))}
            title = "Reward by term" + f", of {best.name}" * (len(self._groups) > 1)
            figures.append(chart(title, lines, [each.removeprefix(metrics.REWARD_TERMS) for each in terms]))
        if figures:
            yield legend_of([each.name for each in self._groups] if len(self._groups) > 1 else [])
            yield tag("div", *figures, class_="charts")
            bands = f" Bands are 95 % intervals of the {self._statistic.value}." * (len(self._groups) < len(self._runs))
            yield tag("p", f"A longer curve is averaged down to {MOST_POINTS} points.{bands}", class_="muted")

    def _line(self, group: Group, names: Sequence[str]) -> Line | None:
        found = (next(filter(None, map(self._details[each.run.path].lines.get, names)), None) for each in group.members)
        return combined(list(filter(None, found)), self._statistic)

    def _findings(self) -> Iterator[Element]:
        rows: list[list[Child]] = []
        for run in (each.run for each in self._runs):
            rows += [[run.name, "note", run.labels.note]] if run.labels.note else []
            for finding in (each for each in run.status.findings if each.needs_attention):
                text = tag("span", finding.message, tag("p", finding.advice, class_="muted"))
                rows.append(
                    [run.name, tag("span", finding.code, class_="error" if finding.is_error else "caution"), text]
                )
        if rows:
            yield table(["Run", "", ""], rows)
        elif not all(each.run.log_files for each in self._runs):
            yield tag("p", "No run has a warning or an error.")

    def _settings(self) -> Iterator[Element]:
        keys = sorted(comparing.differing(self._runs), key=lambda key: key == "seed")
        if len(self._groups) > 1:  # all groups may have the same seeds
            keys = [key for key in keys if len({_values(group.members, key) for group in self._groups}) > 1]
        if keys:
            rows = [
                [comparing.shown_key(key), *(_values(group.members, key) for group in self._groups)] for key in keys
            ]
            names = [each.name for each in self._groups]
            if len(names) > len(keys):  # the longer side goes down the page
                names, *rows = map(list, zip(["", *names], *rows, strict=True))
                names = names[1:]
            yield tag("h3", "Those that differ")
            yield table(["", *names], rows)
        if diffs := comparing.code_diffs(self._groups):
            yield from (tag("h3", "The environment's code differs"), tag("pre", diffs))
        settings = next((each.settings for each in self._runs if each.settings), {})
        if shared := [[comparing.shown_key(key), _values(self._runs, key)] for key in settings if key not in keys]:
            summary = tag("summary", "Those that all runs share" if len(self._runs) > 1 else "Every setting")
            yield tag("details", summary, table(["Setting", "Value"], shared))

    def _versions(self) -> Iterator[Element]:
        versions: dict[str, set[str]] = {}
        for each in self._details.values():
            for name, version in each.versions.items():
                versions.setdefault(name, set()).add(version)
        if versions:
            yield table(
                ["Trained with", "Version"], ([name, ", ".join(sorted(each))] for name, each in versions.items())
            )


def _span(steps: Iterable[int]) -> str:
    ordered = sorted(steps)
    return " to ".join(dict.fromkeys(f"{each:,}" for each in ordered[:1] + ordered[-1:])) or MISSING


def _values(runs: Sequence[ComparedRun], key: str) -> str:
    return ", ".join(sorted({comparing.shown_value(each.settings, key) for each in runs}, key=natural_order))


def _film(clip: Clip) -> Iterator[Element]:
    if clip.video:
        source = f"data:video/mp4;base64,{base64.b64encode(clip.video).decode()}"
        yield tag("video", src=source, autoplay="", loop="", muted="", playsinline="", controls="")
    if clip.caption:
        yield tag("p", clip.caption, class_="muted")
