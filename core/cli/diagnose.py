"""Run `reins diagnose`, which tries changes of a run's settings and says which of them help."""

import json
import shlex
import sys
from pathlib import Path

from ..config.run_config import SETTINGS, parse_setting
from ..cures.plan import CurePlan, plan_cures
from ..cures.ranking import Ranking, read_ranking
from ..doctor.report import as_assignments
from ..errors import CommandFailed
from ..runs.create_and_find import find_run
from ..runs.folder import RunFolder
from ..runs.status import State
from .batch import follow_batch
from .terminal import require_confirmation, table_lines


def diagnose_run(name: str, steps: str | None, out: Path | None, *, is_confirmed: bool, as_json: bool) -> int:
    """Train the trials, print the ranking, and return 0 whether or not anything helps."""
    folder = find_run(name)
    plan = plan_cures(folder, None if steps is None else parse_setting("steps", SETTINGS["steps"], steps), out)
    output = sys.stderr if as_json else sys.stdout
    changes = (f"  {each.title} ({each.reason})" for each in plan.candidates)
    print(*filter(None, (f"{plan.summary} {plan.duration}", *changes, plan.caveat)), sep="\n", file=output, flush=True)
    plan.require_free_simulator()
    if plan.needs_confirmation and not is_confirmed:
        require_confirmation()
    follow_batch(plan.request, plan.batch, output)
    ranking = read_ranking(plan)
    if not ranking.is_complete:
        raise CommandFailed(f"{ranking.conclusion} The same command trains the rest")
    if all(each.state is State.FAILED for each in ranking.trials):
        raise CommandFailed(ranking.conclusion)
    if as_json:
        print(json.dumps(_as_json(plan, ranking)))
    print(*_table(ranking), ranking.conclusion, *_next_step(folder, plan, ranking), sep="\n", file=output)
    return 0


def _as_json(plan: CurePlan, ranking: Ranking) -> dict[str, object]:
    candidates = [
        {
            "settings": each.candidate.settings,
            "score": each.score,
            "ci95": each.interval,
            "verdict": each.verdict,
            "success": each.success,
            "remark": each.remark,
        }
        for each in ranking.outcomes
    ]
    return {
        "baseline": {"score": ranking.baseline, "success": ranking.baseline_success},
        "candidates": candidates,
        "metric": ranking.metric,
        "steps": plan.steps,
        "folder": str(plan.batch.folder),
        "conclusion": ranking.conclusion,
    }


def _table(ranking: Ranking) -> list[str]:
    rows = [["change", ranking.metric, "gain, 95 % interval", "success", "verdict"], *ranking.rows()]
    if ranking.baseline_success is None:
        rows = [[*row[:3], row[4]] for row in rows]
    return table_lines(rows)


def _next_step(folder: RunFolder, plan: CurePlan, ranking: Ranking) -> list[str]:
    if not ranking.winner:
        return []
    if plan.caveat:
        return ["Make that change in the script."]
    options = (word for each in as_assignments(ranking.winner.candidate.settings) for word in ("--set", each))
    return [f"To train with it: {shlex.join(['reins', 'train', str(folder.config), *options])}"]
