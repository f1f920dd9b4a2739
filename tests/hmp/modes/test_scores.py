import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from torchgait.hmp.modes import mode_scores


@given(
    predicted=st.lists(st.integers(-1, 7), min_size=1, max_size=20),
    valid=st.sets(st.integers(0, 7), min_size=1),
)
def test_scores_equal_the_papers_set_formulas(predicted, valid):
    coverage = len(valid & set(predicted)) / len(valid)
    validity = sum(mode in valid for mode in predicted) / len(predicted)
    mmcm = 2 * coverage * validity / (coverage + validity) if coverage else 0
    scores = mode_scores([predicted], [[mode in valid for mode in range(8)]])
    assert [float(value) for value in scores] == pytest.approx([mmcm, coverage, validity])


def test_an_abnormal_sample_is_not_taken_for_the_last_mode(device):
    modes = torch.tensor([[-1, -1], [1, -1]], device=device)
    scores = mode_scores(modes, torch.ones(2, 2, dtype=torch.bool, device=device))
    assert scores.mmcm.tolist() == [0, 0.5]


def test_a_query_without_valid_modes_has_no_score():
    assert mode_scores([[0]], [[False]]).mmcm.isnan().all()


@pytest.mark.parametrize(
    ("modes", "valid", "message"),
    [
        ([0, 1], [[True, True]], "modes must be integers"),
        ([[0.0]], [[True]], "modes must be integers"),
        ([[0]], [[0, 1]], "valid must be a mask"),
        ([[0], [0]], [[True]], "valid must be a mask"),
        ([[2]], [[True, True]], "between -1 and 1"),
        ([[-2]], [[True, True]], "between -1 and 1"),
    ],
)
def test_bad_arguments_are_named(modes, valid, message):
    with pytest.raises(ValueError, match=message):
        mode_scores(modes, valid)
