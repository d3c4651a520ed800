"""Parsing in two threads at once, as `np.load` does in the supervisor and in the trainer."""

import ast
import gc
from concurrent.futures import ThreadPoolExecutor

from sb3_reins.core.util.ast_race import retry_interrupted_parses


def test_a_parse_survives_another_threads_parse_during_a_collection():
    retry_interrupted_parses()
    interruptions = []

    def let_another_thread_parse(*_):
        if not interruptions:
            interruptions.append(pool.submit(ast.literal_eval, "[1]"))
            interruptions[0].result()

    source = repr([[number] for number in range(20_000)])  # enough nodes to cause a collection
    was_enabled = gc.isenabled()
    with ThreadPoolExecutor(1) as pool:
        gc.collect()
        gc.enable()
        gc.callbacks.append(let_another_thread_parse)
        try:
            parsed = ast.literal_eval(source)
        finally:
            gc.callbacks.remove(let_another_thread_parse)
            if not was_enabled:
                gc.disable()
    assert interruptions[0].result() == [1]
    assert parsed[-1] == [19_999]
