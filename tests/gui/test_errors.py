"""Errors reach the user, whether they are Reins' own or the environment's."""

import threading

from scripted import QUIET

from sb3_reins.core.launch.prepare_job import prepare_run


def test_an_error_of_reins_own_is_shown_and_logged(user, home):
    user.window.workspace.do("It cannot be done", lambda: 1 / 0)
    assert str(home / "reins.log") in user.question().text()
    assert "ZeroDivisionError" in (home / "reins.log").read_text()


def test_a_mended_environment_is_run_again_with_one_click(user, tmp_path):
    text = "from gymnasium.envs.classic_control import CartPoleEnv\nclass Mine(CartPoleEnv):\n    gain = {}\n"
    text += "    def step(self, action):\n        1 / self.gain\n        return super().step(action)\n"
    (tmp_path / "mine.py").write_text(text.format(0))
    settings = QUIET | {"env": str(tmp_path / "mine.py"), "steps": 64, "hyperparams.n_steps": 64}
    user.window.workspace.train(lambda: prepare_run(settings))
    user.wait_for_end()
    assert "mine.py" in user.page.banner.message.text() + user.page.banner.detail.toPlainText()
    (tmp_path / "mine.py").write_text(text.format("1.0"))
    user.click(user.page.banner.again)
    user.wait_for(lambda: user.run.status.state == "finished")


def test_an_error_on_another_thread_is_shown_by_the_windows_own(user):
    (thread := threading.Thread(target=user.window.uncaught_error.emit, args=[KeyError("lost")])).start()
    thread.join()
    assert "lost" in user.question().text()
    assert user.question().thread() is user.window.thread()
