import pytest

from sb3_reins.core.supervisor.resource_usage import SpeedMeter


def test_a_pause_does_not_count_and_a_long_update_does():
    meter = SpeedMeter()
    now = 0
    steps = 0

    def run(seconds, rate, running=True, regime="max"):
        nonlocal now, steps
        for _ in range(seconds):
            now = now + 1
            steps = steps + rate
            speed = meter.sample(now, steps, running=running, regime=regime)
        return speed

    assert run(30, 100) == 100
    run(500, 0, running=False)
    assert run(1, 100) == 100
    assert run(60, 0) == pytest.approx(25, abs=2)
    assert run(3, 50, regime="real") == 50
