"""Low-rank shrinkage as one step among many: a single pass, on groups that are kept for a while.

The constants are judgements, tried on the scenes of ``examples/benchmarks/engine_tuning.py``;
those of the fast method come from ``patch_tuning.py`` there.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.arrays import Array, Shape
from .._core.channels import channel_basis, in_any_channel, mix_channels
from .._core.imaging.gaps import has_hole
from .._core.threads import single_threaded_blas
from .._patches.filters import low_rank_noise, steepening
from .._patches.groups import Groups, Search
from .._patches.shapes import as_volume, is_solid, without_thin_axes
from ._base import Gaps, channel_means, in_noise_units

_ROUNDS_PER_MATCHING = 3
_EARLY_ROUNDS = 12
_MOSAIC = 0.5  # the least share of samples that a mosaic lacks
_FAINT = 0.25  # a channel's power of detail, relative to the strongest
_WIDE_GAP = 4  # from here on, patches are larger
_NARROWEST_WINDOW, _WIDEST_WINDOW = 48, 320


class GroupShrinkage:
    """For images and volumes."""

    matches_ahead = False  # set it before the first round, and clear it only for the last

    def __init__(self, gaps: Gaps | None, fast: bool) -> None:
        self._round, self._where, self._is_wide, self._fast = 0, None, False, fast
        self._has_gaps, self._has_holes = gaps is not None, False
        self._period = _ROUNDS_PER_MATCHING
        self._next: Groups | None = None
        self._unfinished: list[Callable[[], object]] = []
        if gaps is not None:
            missing = as_volume(without_thin_axes(gaps.missing))
            self._where = in_any_channel(missing) if gaps.rest_is_exact else None
            holes = ~in_any_channel(~missing)
            self._is_wide = has_hole(holes, _WIDE_GAP)
            self._has_holes = bool(holes.any() or missing.mean() < _MOSAIC)

    def __call__(self, stack: Array, level: float) -> Array:
        noisy = as_volume(without_thin_axes(in_noise_units(stack - channel_means(stack), level)))
        is_due = self._round % self._period == 0
        if is_due:
            self._basis = channel_basis(noisy)
        mixed = mix_channels(self._basis, noisy)
        self.finish_matching()
        if is_due:
            self._thinning = self._thinning_of(mixed, self._search(noisy.shape[1:]))
            if self.matches_ahead and not self._has_gaps and self._thinning.tolist() == [2]:
                # For a blurred grey picture, fresher groups gain what fewer of them lose at first.
                self._period, self._thinning = 2, self._thinning + (self._round < _EARLY_ROUNDS)
            self._groups = self._next or self._matched(mixed[:2], self._round, turns=1)
            self._next = None
        self._round += 1
        # With one channel, workers go straight on from their last groups to the matching.
        if self.matches_ahead and len(mixed) == 1:
            self._match_ahead(mixed, is_urgent=False)
        noise = np.empty_like(mixed)
        for every in set(self._thinning.tolist()):
            groups, chosen = self._groups.thinned(every, self._round), self._thinning == every
            noise[chosen] = low_rank_noise(groups, mixed[chosen], None, 1, steepening(1.5))
        if self.matches_ahead and len(mixed) > 1:
            self._match_ahead(mixed[:2] - noise[:2], is_urgent=True)
        return stack - float(level) * mix_channels(self._basis.T, noise).reshape(stack.shape)

    def _match_ahead(self, stack: Array, is_urgent: bool) -> None:
        """Let idle workers seek a share of the next groups, while this thread takes a data step."""
        if self._next is None:
            first_round = self._round - 1 + self._period
            self._next = self._matched(stack, first_round, turns=self._period)
        self._unfinished.append(self._next.match(self._guide(stack), is_urgent))

    def finish_matching(self) -> None:
        while self._unfinished:
            self._unfinished.pop()()

    def _matched(self, stack: Array, first_round: int, turns: int) -> Groups:
        return Groups(
            self._guide(stack) if turns == 1 else stack,
            self._search(stack.shape[1:]),
            phase=first_round // self._period,
            where=self._where,
            tile_size=2,
            turns=turns,
        )

    def _thinning_of(self, mixed: Array, search: Search) -> Array:
        """For each channel, one group in how many a round filters.

        Groups overlap many times over, and the rounds average them, so they can take turns. But a
        pixel that no channel has seen depends on every group that reaches it.
        """
        if search.patch[0] > 1 or self._fast or self._has_holes:
            return np.ones(len(mixed), int)
        details = np.diff(mixed[:, :, ::4]).var(axis=(1, 2, 3))
        is_faint = details < _FAINT * details.max()
        return np.where(is_faint, 5, 3 if is_faint.sum() > 1 else 2)

    def _guide(self, stack: Array) -> Array:
        """Sharp patches match those with the same gaps, which have nothing to teach them."""
        if not self._has_gaps:
            return stack
        wide = np.pad(stack, [(0, 0), (0, 0), (1, 1), (1, 1)], "edge")
        wide = wide[..., :-2, :] + 4 * wide[..., 1:-1, :] + wide[..., 2:, :]
        return (wide[..., :-2] + 4 * wide[..., 1:-1] + wide[..., 2:]) / 36

    def _search(self, shape: Shape) -> Search:
        """The fast method's references do not overlap, and have smaller groups from nearer by."""
        if is_solid(shape):
            if self._fast:
                return Search((4, 4, 4), (4, 4, 4), (2, 3, 4), 16, locality=0.1)
            return Search((4, 4, 4), (3, 3, 3), (5, 5, 4), 24, locality=0.1)
        planes = min(shape[0] - 1, 1)
        if self._fast:
            patch, radius = ((1, 8, 8), 16) if self._is_wide else ((1, 6, 6), 11)
            return Search(patch, patch, (planes, radius, radius), 24, locality=0.1)
        if self._is_wide:
            return Search((1, 8, 8), (1, 4, 4), (planes, 18, 18), 40, locality=0.05, taper=2.5)
        return Search((1, 5, 5), (1, 3, 3), (planes, 14, 14), 32, locality=0.1, taper=2.5)


class HankelShrinkage:
    """For a stretch of signal with gaps: all its windows form one group.

    Low rank is exact for a few damped tones, and holds roughly for anything that repeats.
    """

    def __init__(self, gaps: Gaps) -> None:
        missing = in_any_channel(without_thin_axes(gaps.missing))
        edges = np.flatnonzero(np.diff(missing, prepend=False, append=False))
        longest = np.max(edges[1::2] - edges[::2], initial=0)
        # A window must reach well past the longest gap; its cost grows with its square.
        widest = max(_WIDEST_WINDOW // len(gaps.missing), 8)
        width = np.clip(4 * longest, _NARROWEST_WINDOW, widest)
        self._width = int(min(width, (len(missing) + 1) // 2))

    def __call__(self, stack: Array, level: float) -> Array:
        lines = without_thin_axes(stack).astype(float)
        windows = np.hstack(list(sliding_window_view(lines - channel_means(lines), self._width, 1)))
        with single_threaded_blas():
            powers, basis = np.linalg.eigh(windows.T @ windows)
            edge = (level * np.sqrt(windows.shape).sum()) ** 2
            noise = windows @ (basis / (1 + (powers / edge) ** 2) @ basis.T)
        samples = np.add.outer(np.arange(len(windows)), np.arange(self._width)).ravel()
        sums = [np.bincount(samples, part.ravel()) for part in np.hsplit(noise, len(lines))]
        means = np.array(sums) / np.bincount(samples)
        return stack - means.astype(stack.dtype).reshape(stack.shape)
