"""The short form of `benchmarks/against_plain_python.py`."""

import pytest
from differential import check_program
from random_programs import program_of


@pytest.mark.long
@pytest.mark.parametrize("seed", range(12))
def test_a_generated_program_runs_and_resumes_as_under_plain_python(seed, tmp_path):
    outcome = check_program(seed, tmp_path)
    assert outcome == "exact" or not program_of(seed).can_be_restored
