"""Run `reins check`, which probes an environment and reports what would go wrong in training."""

import json
from dataclasses import asdict
from pathlib import Path

from ..config.run_config import Settings, parse_config
from ..doctor.config_checks import check_config
from ..doctor.error_findings import explain
from ..doctor.report import finding_text
from ..envs.algorithm_fit import fit_config
from ..envs.description import UnsupportedSpace
from ..launch.env_check import EnvCheck, EnvCreationError, check_environment, measure_memory
from ..launch.resolve_paths import resolve_paths
from ..util.formatting import counted


def check_env(settings: Settings, base: Path | None, *, as_json: bool) -> int:
    """Print the findings for an environment and its settings, and return 1 if any is an error, or else 0."""
    config = resolve_paths(parse_config(settings), base)
    try:
        result = check_environment(config, playing=True)
    except EnvCreationError as problem:
        result = EnvCheck(findings=[problem.finding])
    except UnsupportedSpace as problem:
        result = EnvCheck(findings=[explain(problem, 0)])
    if result.description:
        config = fit_config(config, result.description)
    findings = [*result.findings, *check_config(config, result.description, measure_memory())]
    if as_json:
        print(json.dumps({"findings": list(map(asdict, findings))}))
    else:
        print(f"{config.env}, for {config.algorithm.title}. {result.description.summary if result.description else ''}")
        if config.workdir != "auto":
            print(f"Working folder {config.workdir}; imports from {config.import_root}")
        print("".join(map(finding_text, findings)), end="")
        counts = {severity: sum(each.severity == severity for each in findings) for severity in ("error", "warning")}
        print(", ".join(counted(number, severity) for severity, number in counts.items()) + ".")
    return int(any(finding.is_error for finding in findings))
