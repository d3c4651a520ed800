"""Read runs and logs, and write their report."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..analysis.export import refuse_to_overwrite, require_a_place_for, save_file
from ..analysis.groups import ComparedRun, Group, Grouping, best_first, common_measure, final_scores, grouped
from ..analysis.intervals import Statistic
from ..batches.titles import batch_title
from ..remote.machines import NotOnALoginNode, on_machine
from ..remote.points import read_all
from ..runs import metrics
from ..runs.checkpoints import find_checkpoint
from ..runs.folder import RunFolder
from ..runs.listing import ListedRun
from ..studies.extra import require_optuna
from ..util.remote_paths import machine_of
from .charts import line_of
from .clip import Clip, film
from .page import CHARTS, Page, RunDetails

_PACKAGES = ("stable_baselines3", "sb3_contrib", "gymnasium", "torch", "numpy")
_CHARTED = frozenset(name for names in CHARTS.values() for name in names)


def write_report(
    runs: Sequence[ListedRun],
    target: Path,
    *,
    grouping: Grouping = Grouping.SEEDS,
    statistic: Statistic = Statistic.IQM,
    checkpoint_name: str | None = None,
    study: Path | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Clip:
    """Write the report, and return its clip, which is of the best group's middle run.

    That run's checkpoint `checkpoint_name` plays for the clip, if one is named. If the runs are those of a
    `study`, the report is on that, and the groups are its finalists.
    """
    refuse_to_overwrite(target, (run.folder.path for run in runs))
    require_a_place_for(target)
    title = batch_title(study) if study else _title(runs)
    finalists: dict[str, list[str]] = {}
    study_sections = None
    if study:
        require_optuna()
        from ..studies.results import read_study
        from .study import runs_to_show, sections

        results = on_machine(machine_of(study), read_study)(study).results
        assert results is not None
        finalists, study_sections, statistic = runs_to_show(results), sections(results), Statistic.MEAN
        runs = [run for run in runs if any(run.own_name in names for names in finalists.values())] or runs
    compared = []
    details = {}
    for run in {each.path: each for each in runs}.values():
        data = read_all(run, cancelled)
        values = {name: points["value"] for name, points in data.points.items()}
        compared.append(ComparedRun(run, data.settings, final_scores(values), data.sources))
        charted = (name for name in values if name in _CHARTED or name.startswith(metrics.REWARD_TERMS))
        lines = {name: line for name in charted if (line := line_of(data.points[name]))}
        deviation = next(map(float, values.get(metrics.EVAL_STD, ())[-1:]), None)
        step = next((int(each["step"]) for each in data.points.get(metrics.EVAL_REWARD, ())[-1:]), 0)
        details[run.path] = RunDetails(lines, step, deviation, on_machine(run.machine, versions_of)(run))
    members = {
        name: tuple(each for each in compared if each.run.own_name in names) for name, names in finalists.items()
    }
    groups = [Group(*each) for each in members.items() if each[1]] or best_first(grouped(compared, grouping), statistic)
    measure = common_measure(compared) or ""
    scored = [each for each in groups[0].members if measure in each.final_scores] or groups[0].members
    typical = sorted(scored, key=lambda each: each.final_scores.get(measure, 0))[(len(scored) - 1) // 2].run
    clip = Clip("")
    if not typical.log_files:
        clip = _clip_of(typical.folder, checkpoint_name, cancelled)
        clip = replace(clip, caption=f"{clip.caption} The run is {typical.name}.") if len(compared) > 1 else clip
    notes = [each.message for run in runs if run.log_files for each in run.status.findings if each.needs_attention]
    html = Page(groups, details, statistic).html(title, clip, list(dict.fromkeys(notes)), study_sections)
    save_file(target, html.encode(errors="replace"))
    return clip


def _clip_of(folder: RunFolder, checkpoint_name: str | None, cancelled: Callable[[], bool]) -> Clip:
    find = on_machine(folder.machine, find_checkpoint)
    checkpoint = None if checkpoint_name is None else find(folder, checkpoint_name)
    try:
        return on_machine(folder.machine, film)(folder, checkpoint, cancelled)
    except NotOnALoginNode as problem:
        return Clip(f"There is no clip, since {problem}.")


def _title(runs: Sequence[ListedRun]) -> str:
    batches = {each.batch for each in runs}
    if len(batches) == 1 and len(runs) > 1 and (batch := batches.pop()):
        return batch_title(batch)
    return runs[0].name if len(runs) == 1 else "A comparison of runs"


def versions_of(run: ListedRun) -> dict[str, str]:
    """Return the versions with which a run was last started or resumed, as far as it has noted them."""
    if not run.log_files:
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            record = json.loads(run.folder.provenance.read_bytes().splitlines()[-1])
            packages = {name.lower().replace("-", "_"): each for name, each in record["packages"].items()}
            versions = {"Reins": record["reins"], "Python": record["python"]["version"]}
            versions |= {name: packages[name] for name in _PACKAGES if name in packages}
            versions |= {"System": record["machine"]["system"]}
            code = record.get("code")
            commit = code and code["commit"] + ", with changes" * code["modified"]
            return {name: str(each) for name, each in (versions | {"Your code's commit": commit}).items() if each}
    return {}
