import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from virem.detection.lists import EventList, assign_lists


@given(st.integers(0, 1000), st.floats(0.01, 2), st.floats(0.01, 2))
def test_a_guaranteed_event_has_a_list_and_a_likelier_crash_never_leaves_the_crashes(
    seed, threshold, near_crash_threshold
):
    rng = np.random.default_rng(seed)
    _, crash, near_crash, artefact = rng.dirichlet([0.3] * 4, 200).T
    guaranteed, peak_g = rng.random(200) < 0.5, rng.uniform(0, 4, 200)
    thresholds = {"threshold": threshold, "near_crash_threshold": near_crash_threshold}
    before, after = (
        assign_lists(p_crash, near_crash, artefact, guaranteed, peak_g, **thresholds)
        for p_crash in (crash, np.sqrt(crash))
    )
    assert (before[guaranteed] != EventList.NONE).all()
    assert (after[before == EventList.CRASHES] == EventList.CRASHES).all()
