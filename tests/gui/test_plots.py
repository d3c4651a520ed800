import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from sb3_reins.core.config.run_config import parse_config
from sb3_reins.core.runs.create_and_find import create_run
from sb3_reins.core.runs.metrics import POINT, MetricWriter, points_of
from sb3_reins.core.runs.status import State, Status, write_status
from sb3_reins.core.util.ticks import round_range, round_ticks, short_number
from sb3_reins.gui.curves.downsampling import envelope, trailing_mean
from sb3_reins.gui.curves.metric_info import REWARD
from sb3_reins.gui.curves.series import Series, View


@pytest.mark.parametrize("seed", range(5))
def test_the_envelope_keeps_spikes_gaps_and_the_newest_point(seed):
    rng = np.random.default_rng(seed)
    x = np.cumsum(rng.exponential(size=50_000) ** 3)
    y = rng.normal(size=50_000)
    y[rng.choice(len(y), 3, replace=False)] = 99, -99, np.nan
    thin_x, thin_y = envelope(x, y, 300)
    assert len(thin_x) <= 601
    assert (np.nanmax(thin_y), np.nanmin(thin_y), np.isnan(thin_y).sum(), thin_x[-1]) == (99, -99, 1, x[-1])


@pytest.mark.parametrize("seed", range(5))
def test_the_running_mean_is_exact_even_after_a_huge_value(seed):
    rng = np.random.default_rng(seed)
    steps = np.cumsum(rng.integers(1, 9, 200)).astype(float)
    y = rng.normal(size=200)
    y[[5, 60, 61]] = 1e30, np.nan, np.inf
    indices, means = trailing_mean(steps, y, slice(40, 150), window=30, samples=200)
    assert indices.tolist() == list(range(40, 150))
    for index, mean in zip(indices, means, strict=True):
        recent = y[(steps > steps[index] - 30) & (steps <= steps[index]) & np.isfinite(y)]
        assert mean == pytest.approx(recent.mean() if np.isfinite(y[index]) else np.nan, nan_ok=True)


def test_a_sampled_running_mean_follows_the_true_one():
    steps = np.arange(1e6)
    indices, means = trailing_mean(steps, steps, slice(0, len(steps)), window=50_000, samples=400)
    assert indices[-1] == len(steps) - 1
    np.testing.assert_allclose(means[20:], steps[indices[20:]] - 25_000, atol=1500)


@pytest.mark.parametrize("span", [(0, 0), (5, 5), (-1e-300, 1e-300), (0.1, 0.1 + 1e-17), (-3, 1e90), (499.9, 500)])
def test_any_range_gets_an_axis(span):
    low, high = round_range(*span)
    assert low < span[0] <= span[1] < high
    labels = list(map(short_number, round_ticks(low, high, 5)))
    assert 2 <= len(labels) == len(set(labels))


@pytest.fixture
def board(user):
    folder = create_run(parse_config({"env": "CartPole-v1"}), "made-up")
    write_status(folder.status, Status(state=State.FINISHED, steps=1000, total_steps=1000, started=50, heartbeat=60))
    steps = np.arange(100, 1001, 100)
    values = {
        "episode/reward": [10, 20, 30, np.nan, 50, -60, 70, 80, 90, 1000],
        "eval/mean_reward": [500] * 10,
        "eval/std_reward": [7] * 10,
        "train/loss": [np.inf] * 10,
    }
    writer = MetricWriter(folder.metrics)
    writer.add(
        {name: np.array(list(zip(steps, 50 + steps / 100, each, strict=True)), POINT) for name, each in values.items()}
    )
    writer.flush()
    user.window.workspace.open(folder)
    user.wait_for(lambda: user.run)
    user.page.charts.smoothing.setValue(0)
    return user.page.charts


def drawn(chart):
    """Return the bold line of the reward chart."""
    (line,) = (each for each in chart.canvas.shapes_item.shapes if getattr(each, "width", 0) > 2)
    return line.x, line.y


def test_gaps_smoothing_log_scale_and_time(user, board):
    chart = board.chart(REWARD)
    assert np.isnan(drawn(chart)[1]).nonzero()[0].tolist() == [3]
    board.smoothing.setValue(board.smoothing.maximum())  # 200 steps
    assert drawn(chart)[1][:3].tolist() == [10, 15, 25]
    board.smoothing.setValue(0)
    user.press("Ctrl+L")
    assert np.isnan(drawn(chart)[1]).nonzero()[0].tolist() == [3, 5]
    assert drawn(chart)[1][[0, -1]].tolist() == [1, 3]
    user.press("Ctrl+T")
    assert drawn(chart)[0].tolist() == list(range(1, 11))
    assert not user.window.grab().isNull()  # every axis paints


def pixel(chart, x, y):
    return chart.canvas.mapFromScene(chart.canvas.box.mapViewToScene(QPointF(x, y)))


def test_the_read_out_gives_the_point_under_the_mouse(board):
    chart = board.chart(REWARD)
    QTest.mouseMove(chart.canvas.viewport(), pixel(chart, 310, 100))
    assert (chart.readout.isVisible(), chart.readout.text()) == (True, "Step 300 · 3 s\nEpisode: 30")
    QTest.mouseMove(chart.canvas.viewport(), pixel(chart, 700, 500))
    assert chart.readout.text() == "Step 700 · 7 s\nEvaluation: 500 ± 7"


def test_zoom_and_pan_move_every_chart_and_reset_undoes_them(user, board):
    chart = board.chart(REWARD)
    viewport = board.chart(REWARD).canvas.viewport()

    def x_range():
        def ranges():
            return {tuple(each.canvas.box.viewRange()[0]) for each in board.charts.values() if each.isVisible()}

        user.wait_for(lambda: len(ranges()) == 1 < len(board.charts))
        return ranges().pop()

    whole = x_range()
    place = QPointF(pixel(chart, 500, 100))
    turn = QPoint(0, 480), Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    QApplication.sendEvent(viewport, QWheelEvent(place, viewport.mapToGlobal(place), QPoint(), *turn, False))
    zoomed = x_range()
    assert whole[0] < zoomed[0] < 500 < zoomed[1] < whole[1]
    assert chart.canvas.box.viewRange()[1][1] < 700  # y fits what is left in view

    QTest.mousePress(viewport, Qt.MouseButton.LeftButton, pos=place.toPoint())
    for distance in (20, 40, 60):
        QTest.mouseMove(viewport, place.toPoint() - QPoint(distance, 0), delay=20)
    QTest.mouseRelease(viewport, Qt.MouseButton.LeftButton, pos=place.toPoint() - QPoint(60, 0))
    assert x_range()[0] > zoomed[0]
    assert np.ptp(x_range()) == pytest.approx(np.ptp(zoomed))

    user.press("Ctrl+0")
    assert x_range() == whole


@pytest.mark.parametrize("seed", range(6))
def test_a_long_curve_keeps_every_spike_in_its_place_at_any_zoom_as_it_grows(seed):
    rng = np.random.default_rng(seed)
    series = Series(0)
    x = np.cumsum(1 + rng.exponential(size=300_000) ** (1 + seed)).astype(int)
    y = rng.uniform(size=300_000)
    spikes = rng.choice(len(y), 60, replace=False)
    y[spikes[:50]] = rng.choice([-1, 1], 50) * rng.uniform(5, 9, 50)
    y[spikes[50:]] = np.nan
    for part in np.split(points_of(x, x, y), np.sort(rng.integers(len(x), size=12))):
        series.append(part)
    for first, last in [(0, len(x) - 1), *np.sort(rng.integers(len(x), size=(12, 2)))]:
        view = View((x[first], x[last]), False, (x[-1] - x[0]) / 20, pixels=300)
        (thin_x, thin_y) = series.outline(view)
        pixel = (x[last] - x[first]) / 300
        assert (len(thin_x) < 1000, thin_x[-1] >= x[last], (np.diff(thin_x) >= 0).all()) == (True, True, True)
        for index in spikes[(spikes >= first) & (spikes <= last)]:
            near = thin_y[abs(thin_x - x[index]) <= 2.5 * pixel]
            assert np.isnan(near).any() if np.isnan(y[index]) else np.nanmin(near) <= y[index] <= np.nanmax(near)
        at, mean = (each[len(each) // 2] for each in series.running_mean(view))
        assert mean == pytest.approx(np.nanmean(y[(x > at - view.smoothing) & (x <= at)]), abs=0.03)


@pytest.mark.parametrize("is_live", [False, True])
def test_the_running_mean_follows_an_agent_whose_episodes_grow_long(is_live):
    lengths = np.repeat([10.0, 5000.0], [20_000, 20])
    series = Series(0)
    points = points_of(lengths.cumsum(), 0, lengths)
    view = View((0, 300_000), False, 6000, pixels=800)
    for part in np.split(points, range(20_000, 20_020) if is_live else []):
        series.append(part)
        x, y = series.running_mean(view)
    assert (x[-1], y[-1], np.interp(230_000, x, y), np.interp(190_000, x, y)) == (300_000, 5000, 5000, 10)
