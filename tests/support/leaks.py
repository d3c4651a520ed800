import sys
import threading


def running_threads():
    """Every thread that is running Python code, QThreads among them, which `threading` does not list."""
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    idents = sys._current_frames().keys() - {threading.main_thread().ident}
    return {(ident, names.get(ident, "a Qt thread")) for ident in idents}
