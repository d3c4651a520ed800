import ast
import sys

import pytest
from download_site import CHECKOUT

from sb3_reins.core.installer import machine
from sb3_reins.core.installer.failures import NoWheel, SetupError, pip_failure
from sb3_reins.core.installer.requirements import read_groups
from sb3_reins.core.installer.torch_build import build_for_cards

NOT_FOUND = "ERROR: No matching distribution found for x==2\n"
RETRY = "WARNING: Retrying (Retry(total=4)) after connection broken by '{}': /simple/x/\n"


@pytest.mark.parametrize(
    ("cards", "build"),
    [
        ("8.9, 581.15\r\n", "cu130"),
        ("7.5, 580.65.06\n", "cu130"),
        ("8.6, 550.54\n", "cu126"),
        ("6.1, 580.65\n", "cu126"),
        ("8.6, 580.65\n7.0, 580.65\n", "cu126"),
        ("12.0, 580.65\n6.1, 580.65\n", "cu130"),
        ("12.0, 570.86\n", "cpu"),
        ("3.7, 535.1\n", "cpu"),
        ("7.5, 515.1\n", "cpu"),
        ("No devices were found\n", "cpu"),
    ],
)
def test_each_card_gets_a_build_that_runs_on_it(cards, build):
    assert build_for_cards(cards) == build


@pytest.mark.parametrize(
    ("errors", "log", "cause"),
    [
        (NOT_FOUND, "Fetched page", "no wheel of x==2"),
        (RETRY.format("NewConnectionError") + NOT_FOUND, "Fetched page", "no wheel of x==2"),  # a dead second index
        (NOT_FOUND, "Could not fetch URL a: 403 Client Error\nFetched page", "no wheel of x==2"),
        (NOT_FOUND, "Could not fetch URL a: 502 Server Error\nFetched page", "out of order"),
        (NOT_FOUND, "Fetched page\nWould install x-2", "for a moment"),
        (RETRY.format("NewConnectionError") + NOT_FOUND, "", "cannot be reached"),
        (RETRY.format("SSLError(CERTIFICATE_VERIFY_FAILED)") + NOT_FOUND, "", "PIP_CERT"),
        (RETRY.format("ReadTimeoutError") + "OSError: [Errno 28] No space left on device", "", "disk is full"),
        ("OSError: [WinError 206] Der Dateiname oder die Erweiterung ist zu lang", "", "shorter path"),
        ("OSError: [WinError 5] Access is denied: 'c10.dll'", "", "Close Reins"),
        ("something new", "", "the reason that it gives above"),
    ],
)
def test_a_failure_of_pip_is_put_down_to_its_cause(errors, log, cause):
    failure = pip_failure(errors, 1, lambda _: log)
    assert cause in str(failure)
    assert isinstance(failure, NoWheel) == ("no wheel" in cause)


def test_the_groups_hold_every_pin_and_training_needs_no_window():
    text = (CHECKOUT / "requirements.txt").read_text()
    required, window, *_ = groups = read_groups(text)
    pins = [line for line in text.splitlines() if line and not line.startswith("#")]
    assert "".join(each.choices[0] for each in groups).splitlines() == pins
    assert [each for each in groups if not each.feature] == [required]
    assert (window.feature, len(window.choices)) == ("its window", 3)


@pytest.mark.skipif(sys.platform != "linux", reason="asks for glibc")
def test_a_machine_that_torch_cannot_run_on_is_refused_before_any_download(monkeypatch):
    monkeypatch.setattr(machine, "CHECKOUT", "C:\\" + "x" * 65)
    machine.require_supported()
    monkeypatch.setattr(machine, "_allows_long_paths", lambda: False)
    with pytest.raises(SetupError, match="has 68 characters"):
        machine.require_supported()
    monkeypatch.setattr(machine.os, "confstr", lambda _: "glibc 2.17")
    with pytest.raises(SetupError, match=r"no wheel for a Linux with glibc 2\.17"):
        machine.require_supported()


def test_what_runs_before_a_python_is_found_is_written_for_an_old_one():
    for file in (CHECKOUT / "start", CHECKOUT / "core/__init__.py", *CHECKOUT.glob("core/installer/*.py")):
        assert "__future__" not in ast.dump(ast.parse(file.read_text(), feature_version=(3, 7)))
