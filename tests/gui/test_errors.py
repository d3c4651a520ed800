"""Errors reach the user, whether they are Reins' own or the environment's."""

import threading

from scripted import QUIET

from sb3_reins.core.launch.prepare import prepare_run


def test_an_error_of_reins_own_is_shown_and_logged(person, home):
    person.window.workspace.do("It cannot be done", lambda: 1 / 0)
    assert str(home / "reins.log") in person.question().text()
    assert "ZeroDivisionError" in (home / "reins.log").read_text()


def test_a_mended_environment_is_run_again_with_one_click(person, tmp_path):
    text = "from gymnasium.envs.classic_control import CartPoleEnv\nclass Mine(CartPoleEnv):\n    gain = {}\n"
    text += "    def step(self, action):\n        1 / self.gain\n        return super().step(action)\n"
    (tmp_path / "mine.py").write_text(text.format(0))
    settings = QUIET | {"env": str(tmp_path / "mine.py"), "steps": 64, "hyperparams.n_steps": 64}
    person.window.workspace.train(lambda: prepare_run(settings))
    person.wait_for_end()
    assert "mine.py" in person.page.banner.message.text() + person.page.banner.detail.toPlainText()
    (tmp_path / "mine.py").write_text(text.format("1.0"))
    person.click(person.page.banner.again)
    person.wait_for(lambda: person.run.status.state == "finished")


def test_an_error_on_another_thread_is_shown_by_the_windows_own(person):
    (thread := threading.Thread(target=person.window.erred.emit, args=[KeyError("lost")])).start()
    thread.join()
    assert "lost" in person.question().text()
    assert person.question().thread() is person.window.thread()
