import json
import re
from dataclasses import asdict

from scripted import TESTS

from sb3_reins.core.findings import catalogue
from sb3_reins.core.findings.finding import Code
from sb3_reins.core.supervisor.active_findings import ActiveFindings

CHECKOUT = TESTS.parent
CATALOGUE = CHECKOUT / "core" / "findings" / "catalogue.py"


def test_the_manual_and_the_catalogue_have_the_same_codes():
    manual = (CHECKOUT / "docs" / "findings.md").read_text(encoding="utf-8").partition("## Codes")[2]
    assert sorted(re.findall(r"^\| `([a-z-]+)` \|", manual, re.MULTILINE)) == sorted(each.value for each in Code)
    assert set(re.findall(r"\bCode\.(\w+)", CATALOGUE.read_text(encoding="utf-8"))) == set(Code.__members__)


def test_only_the_catalogue_builds_findings():
    sources = [file for top in ("core", "gui") for file in (CHECKOUT / top).rglob("*.py")]
    builders = [
        file for file in sources if re.search(r"(?<!case )\bFinding\((?!\*\*)", file.read_text(encoding="utf-8"))
    ]
    assert builders == [CATALOGUE]


def test_a_finding_of_the_run_replaces_the_probes_and_not_its_own():
    active = ActiveFindings()
    first = catalogue.endless_episode(1, 5)
    second = catalogue.endless_episode(2, 6)
    probed = catalogue.from_probe(catalogue.endless_episode(0, 4))
    assert [bool(active.note(each)) for each in (probed, first, second)] == [True, True, False]
    assert active.findings == (first,)
    assert asdict(probed).keys() == asdict(first).keys()


def test_codes_and_severities_are_plain_text():
    finding = catalogue.reused_buffer()
    assert f"{finding.severity} [{finding.code}]" == "warning [reused-buffer]"
    assert json.loads(json.dumps(asdict(finding)))["code"] == "reused-buffer"
