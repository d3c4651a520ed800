"""Run `reins tune`, which searches for better settings, and follow it in the terminal."""

import argparse
import shlex
from dataclasses import replace

from ..analysis.groups import shown_key
from ..config.run_config import parse_setting
from ..errors import BadInput, CommandFailed
from ..runs.listing import is_study
from ..studies.journal import BEST_FILE, Journal
from ..studies.plan import TRIALS, StudyPlan, describe_study, plan_study, trials_that_differ
from ..studies.results import FRESH_HEADINGS
from ..studies.start import require_startable, run_study
from ..util.formatting import format_share
from .batch import queue_request_from
from .terminal import print_line, require_confirmation, table_lines


def confirmed_plan(arguments: argparse.Namespace) -> StudyPlan:
    """Plan the study that the command line asks for, say what it is, and ask first if it drives a simulator."""
    trials = None if arguments.trials is None else parse_setting("trials", TRIALS, arguments.trials)
    if arguments.config and is_study(arguments.config):
        plan = _stored_plan(arguments, trials)
    else:
        plan = plan_study(queue_request_from(arguments), trials or TRIALS.default, arguments.space)
    require_startable(plan)
    space = (f"  {each}" for each in plan.space)
    print_line("\n".join([describe_study(plan.start, plan.trials), *space, f"Study folder: {plan.folder}"]))
    if plan.needs_confirmation and not arguments.yes:
        require_confirmation()
    return plan


def _stored_plan(arguments: argparse.Namespace, trials: int | None) -> StudyPlan:
    """Return the plan of the study whose folder is given in place of settings."""
    request = queue_request_from(argparse.Namespace(**vars(arguments) | {"config": None}))
    if request.settings or request.preset or request.out or arguments.space:
        raise BadInput(f"{arguments.config} is a study, which keeps its settings, its space and its folder")
    plan = Journal(arguments.config.resolve()).plan
    queue = replace(plan.queue, on=arguments.on or plan.queue.on, parallel=request.parallel or plan.queue.parallel)
    return replace(plan, trials=trials_that_differ(trials or plan.trials, plan.space), queue=queue)


def tune_in_terminal(plan: StudyPlan) -> int:
    """Run a study and print its result. It is an error only if no trial has finished."""
    results = run_study(plan, print_line)
    best = results.best
    lines = table_lines([list(FRESH_HEADINGS), *results.fresh_rows()]) if results.fresh else [""]
    if shares := [f"{shown_key(key)} {format_share(share)}" for key, share in results.importances.shares.items()]:
        lines.append(f"Rough importances: {', '.join(shares)}. {results.importances.caution}".strip())
    if best:
        lines += [str(results.conclusion), f"{BEST_FILE}: {results.settings_of(best)}"]
        lines.append(f"To train with it: {shlex.join(['reins', 'train', str(plan.folder / BEST_FILE)])}")
    lines.append(f"To see the study: {shlex.join(['reins', 'open', str(plan.folder)])}")
    if not results.is_complete:
        lines.append(f"The study is not complete: {results.progress}. The same command continues it.")
    print_line("\n".join(lines))
    if not best:
        raise CommandFailed(str(results.conclusion))
    return 0
