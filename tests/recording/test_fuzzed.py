import pytest

from tests.recording.mutations import exercise, mutant

FOUND_BY_FUZZING = [10978]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_nonsense_with_a_valid_checksum_is_read_or_refused_but_never_crashes():
    outcomes = {exercise(mutant(seed)) for seed in [*FOUND_BY_FUZZING, *range(300)]}
    assert outcomes >= {"read", "damaged"}
