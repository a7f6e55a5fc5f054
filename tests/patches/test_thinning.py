"""Groups that take turns."""

from collections import Counter

import numpy as np
import pytest

from sparsesig._patches.filters import low_rank_noise, steepening
from sparsesig._patches.groups import Groups, Search


@pytest.mark.parametrize("every", [2, 3, 5])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_each_group_has_one_turn(every, has_gaps, rng):
    guide = rng.standard_normal((1, 1, 131, 150), np.float32)
    where = rng.random(guide.shape[1:]) < 0.05 if has_gaps else None
    groups = Groups(guide, Search((1, 5, 5), (1, 3, 3), (0, 14, 14), 32), where=where)

    def filtered(groups):
        seen = []
        groups.noise(lambda some, *_: seen.extend(map(tuple, some)), guide, None)
        return seen

    turns, whole = (
        [filtered(groups.thinned(every, turn)) for turn in range(every)],
        filtered(groups),
    )
    counts = Counter(group for turn in turns for group in turn)
    assert set(counts) == set(whole)
    assert set(counts.values()) == {1, every}  # those at the rim have every turn
    assert max(map(len, turns)) < (1 / every + 0.1) * len(whole)


@pytest.mark.parametrize("phase", [0, 1, 2])
@pytest.mark.parametrize("side", [30, 31, 32])
def test_every_turn_reaches_the_rim(side, phase, rng):
    guide = rng.standard_normal((1, 1, side, side), np.float32)
    groups = Groups(guide, Search((1, 5, 5), (1, 3, 3), (0, 14, 14), 8), phase=phase)
    for turn in 0, 1:
        noise = low_rank_noise(groups.thinned(2, turn), guide, None, 1, steepening(1.5))[0, 0]
        assert noise[[0, -1]].all()
        assert noise[:, [0, -1]].all()


def test_groups_matched_in_turns_are_the_same(rng):
    guide = rng.standard_normal((1, 1, 200, 150), np.float32)
    search = Search((1, 5, 5), (1, 3, 3), (0, 6, 6), 32)
    slowly = Groups(guide, search, turns=3)
    for _ in range(3):
        slowly.match(guide)()
    results = (
        low_rank_noise(g, guide, None, 1, steepening()) for g in (slowly, Groups(guide, search))
    )
    np.testing.assert_array_equal(*results)
