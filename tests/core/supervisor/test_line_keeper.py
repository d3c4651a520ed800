from sb3_reins.core.supervisor.run_writer import LineKeeper


def test_a_notice_waits_for_the_end_of_the_line_that_is_being_printed():
    lines = LineKeeper()
    log = [lines.own("first\n"), lines.output("True "), lines.own("notice\n"), lines.output("80\nnext")]
    log += [lines.own("last\n"), lines.overdue(is_last=True), lines.own("after\n")]
    assert "".join(log) == "first\nTrue 80\nnotice\nnext\nlast\nafter\n"
