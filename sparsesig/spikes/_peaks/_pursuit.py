"""Find the peaks of a record by one criterion: a move is made if it lowers cost plus prices.

A peak's price is what the best of all chance peaks rarely gains. The moves are to add, drop, merge
or split a peak, and to free or fix its shape. Each is judged by fitting only the peak's neighbours,
on their own part of the record, so the work grows in proportion to the record.

The constants are judgements, tried on the records of ``examples/benchmarks/peaks.py``.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import spatial

from ..._core.arrays import Array
from ._patch import Fit, fitted
from ._record import COUPLED, MOST_NEIGHBOURS, Record
from ._shapes import Candidates

_FREEING = 1.3  # the price of a shape of its own, in peaks: a pair that fits as well is likelier
# The shares of its price that a candidate must promise: alone, and beside a peak that hides it.
_PROMISE, _HINT = 0.7, 0.3
_SURE = 6.0  # a peak whose squared significance is so many prices is kept without a trial
_DISTINCT, _BESIDE = 1.8, 2.5  # in widths
_FELT = 6.0  # if a peak's strength changes by this much, farther peaks are fitted again too
_MOST_VISITS = 16
# Peaks that do not pay are tried in so many batches, or until the cost has risen by so many prices.
_MOST_TRIALS, _DEEPEST_DEBT = 12, 7.0
_LOOKAHEAD, _SHORT = 6, 5000  # so many peaks are tried on trust, in records of up to this length
_FINE, _ROUGH = 0.05, 0.3  # gains at which a fit stops


class Round(NamedTuple):
    is_settled: bool  # no move pays
    highest: float  # the most that any new peak promised, over its price


class Pursuit(Record):
    """The moves that improve a record's peaks."""

    def rounds(self) -> Iterator[Round]:
        """Improve the peaks for ever."""
        self._tried: set[tuple[int, ...]] = set()
        record, was_early, is_busy = -1, True, True
        for count in itertools.count():
            weights = self.shapes.weights_at(self.peaks["coordinates"], self.weights)
            self.peaks["is_stale"] |= np.abs(weights - self.peaks["weight"]) > 0.2 * weights
            highest, is_early = self._search()
            if not (was_early or self.peaks["is_stale"].any()) and len(self.peaks) > record:
                record = len(self.peaks)
                self._look_ahead()
            if is_busy:
                self._choose_stiffness(is_early or not count)
            # Neighbourhoods that overlap can disagree about a close call for ever.
            self.peaks["is_stale"] &= self.peaks["visits"] < _MOST_VISITS
            due = np.flatnonzero(self.peaks["is_stale"]).tolist()
            yield Round(not (due or was_early), highest)
            for index in due:
                if self.peaks["strength"][index] and self.peaks["is_stale"][index]:
                    self._visit(index)
            self.peaks = self.peaks[self.peaks["strength"] > 0]
            self._fit_background(was_early := is_early)
            # A few changes in a long record leave its noise and stiffness as they are.
            if is_busy := is_early or 10 * len(due) >= len(self.peaks):
                self._reweigh()

    def drop_guesses(self) -> None:
        """The peaks that were never fitted, because the rounds were cut short."""
        is_guess = self.peaks["variances"][:, -1] == 0
        self.render(self.peaks[is_guess], 1, self.rest)
        self.peaks = self.peaks[~is_guess]

    def _prices(self, coordinates: Array, stronger: Array) -> Array:
        clutter = self.shapes.clutter_at(coordinates) if self._lam is None else 1
        return self.price * clutter + self.shapes.allowance(coordinates, stronger)

    def _bar(self, share: Array | float, prices: Array | float) -> Array:
        """A share of the way to the price, from what noise gains on average in further channels."""
        usual = min((self._freedom - self.shapes.parts) / self.price, 0.7)
        return np.asarray(prices * (usual + share * (1 - usual)))

    def _search(self) -> tuple[float, bool]:
        """Take in the candidates that stand alone, and note those that lie beside a peak.

        Returns the highest gain over its price, and whether many peaks were still missing.
        """
        shapes, peaks = self.shapes, self.peaks
        found = shapes.candidates(self.residual, self.weights, float(self._bar(_HINT, self.price)))
        prices = self._prices(found.coordinates, peaks)
        highest = float(np.max(found.gains / prices, initial=0))
        nearest, must_wait = self._nearest(found)
        chosen = found.gains > self._bar(np.where(nearest < 0, _PROMISE, _HINT), prices)
        chosen &= self._are_untried(found) & ~must_wait
        chosen &= found.gains >= shapes.side_lobes * found.gains[chosen].max(initial=0)
        # While many peaks are missing, their wings pass for partners of the others.
        is_early = not shapes.side_lobes and 8 * np.sum(chosen & (nearest < 0)) > 8 + len(peaks)
        hints = np.flatnonzero(chosen & (nearest >= 0) & (not is_early))
        hints = hints[np.argsort(-found.gains[hints], stable=True)]
        hints = hints[np.unique(nearest[hints], return_index=True)[1]]
        peaks["hint"][nearest[hints]] = found.coordinates[hints]
        peaks["is_stale"][nearest[hints]] = True
        self._tried.update(self._keys(found.where(hints)))
        self._insert(found.where(chosen & (nearest < 0)), np.inf)
        return highest, bool(is_early)

    def _look_ahead(self) -> None:
        """A few peaks can fill a short record and pass for its noise, until all are fitted."""
        shapes, unknowns = self.shapes, self._freedom + len(self.shapes.limits)
        if shapes.size > _SHORT:
            return
        if self._noise is None:
            self._try_for_less_noise(unknowns)
        elif self._excess * shapes.most_clutter > 2:
            self._tried.clear()
            self._insert_best(min(_LOOKAHEAD, self.degrees_of_freedom // (4 * unknowns)))

    def _insert_best(self, count: float) -> None:
        least = self.price / self._excess if self._noise else 0.0
        found = self.shapes.candidates(self.residual, self.weights, least)
        self._insert(found.where(found.gains > found.gains.max(initial=0) / 9), count)

    def _try_for_less_noise(self, unknowns: int) -> None:
        """Go on adding peaks that do not pay, in case all of them together do."""
        state, count = (self.peaks.copy(), self.rest.copy(), self.background), self.data.size

        def criterion() -> float:
            squares = max(float(np.sum(self.residual**2)), count * self.floor**2)
            return count * np.log(squares) + len(self.peaks) * self.price

        start = criterion()
        for _ in range(_MOST_TRIALS if self._excess > 2 else 0):
            room, before = (self.degrees_of_freedom - count / 4) // unknowns, len(self.peaks)
            self._insert_best(min(room, 1 + (before - len(state[0])) // 2))
            for index in range(before, len(self.peaks)):
                self._visit(index)
            self._fit_background(is_early=False)
            if criterion() < start:
                return self._reweigh()
            if len(self.peaks) == before or criterion() > start + _DEEPEST_DEBT * self.price:
                break
        self.peaks, self.rest, self.background = state
        return None

    def _nearest(self, found: Candidates) -> tuple[Array, Array]:
        """The peak that each candidate lies beside, or -1; and if it covers an unsettled one."""
        shapes, coordinates = self.shapes, self.peaks["coordinates"]
        if not (len(coordinates) and len(found.gains)):
            return np.full(len(found.gains), -1), np.zeros(len(found.gains), bool)
        d, unit = shapes.n_places, shapes.model.width[: shapes.n_places]
        tree = spatial.cKDTree(coordinates[:, :d] / unit)
        nearest = tree.query(found.coordinates[:, :d] / unit)[1]
        own, theirs = (shapes.distances(found.coordinates, coordinates[nearest], k) for k in (1, 0))
        is_beside = np.maximum(own, theirs) < _BESIDE
        covers = ~is_beside & (own < _BESIDE) & self.peaks["is_stale"][nearest]
        return np.where(is_beside, nearest, -1), covers

    def _keys(self, found: Candidates) -> list[tuple[int, ...]]:
        d = self.shapes.n_places
        units = 2 ** np.rint(
            np.log2(self.shapes.scales(found.coordinates)[:, :d] / self.shapes.model.width[:d])
        )
        cells = found.coordinates[:, :d] / (units * self.shapes.model.width[:d])
        return list(map(tuple, np.rint(np.column_stack([cells, np.log2(found.gains)])).tolist()))

    def _are_untried(self, found: Candidates) -> Array:
        """A candidate is tried again only if its gain has changed."""
        return np.array([key not in self._tried for key in self._keys(found)], bool)

    def _insert(self, found: Candidates, room: float) -> None:
        found = self._distinct(found, room)
        self._tried.update(self._keys(found))
        new = np.zeros(len(found.gains), self.peaks.dtype)
        new["coordinates"], new["amplitudes"] = found.coordinates, found.amplitudes
        new["hint"] = np.nan
        new["strength"], new["is_free"] = np.sqrt(found.gains), not self.shapes.is_stated
        new["is_new"] = new["is_stale"] = True
        self.render(new, -1, self.rest)
        self.peaks = np.concatenate([self.peaks, new])

    def _distinct(self, found: Candidates, room: float) -> Candidates:
        """Without those that a likelier one explains: its neighbours, side lobes and aliases."""
        shapes, is_open, taken = self.shapes, np.ones(len(found.gains), bool), list[int]()
        is_open[max(MOST_NEIGHBOURS, len(self.peaks)) * 4 :] = not shapes.side_lobes
        light = np.zeros(self.data.shape)
        while is_open.any() and len(taken) < room:
            first = int(is_open.argmax())
            place, sizes = found.coordinates[first, None], found.amplitudes[first]
            is_open &= shapes.distances(found.coordinates, place, 1) > _DISTINCT
            if shapes.side_lobes:
                own = sizes @ shapes.terms(place, rows := shapes.rows(place), False)[0, 0]
                if np.vdot(own * self.seen[:, rows], light[:, rows] - own / 4) > 0:
                    continue
                light[:, rows] += own
            taken.append(first)
        return found.where(np.array(taken, int))

    def _visit(self, index: int) -> None:
        """Fit a peak with its neighbours. A new one is judged later, by the residual it leaves."""
        members, patch = self.neighbourhood(index)
        self.peaks["visits"][index] += 1
        old = self.peaks[members]
        fit = fitted(patch, old["coordinates"], old["is_free"], _FINE)
        doubts = _SURE * self._prices(fit.coordinates, self.peaks[:0]) * fit.covariances[2][:, -1]
        is_sure = (np.sum(fit.amplitudes**2, axis=(0, 2)) > doubts) & np.isnan(old["hint"][:, 0])
        is_sure &= ~(old["is_free"] & self.shapes.is_stated)
        is_sure &= not (self.shapes.misfit and self.shapes.side_lobes)
        is_new = bool(old["is_new"][0] and not is_sure[0])
        is_spared = is_new or is_sure[0] or not fit.strengths.all()
        moved = None if is_spared else self._best_move(fit, old[0])
        has_changed = moved is not None or not fit.strengths.all()
        if has_changed or np.abs(fit.strengths - old["strength"]).max() > _FELT:
            apart = self.shapes.distances(self.peaks["coordinates"], old["coordinates"][:1])
            is_near = apart < (np.inf if self.shapes.side_lobes else 3 * COUPLED)
            is_near[members] = has_changed
            self.peaks["is_stale"] |= is_near
        self._replace(members, fit if moved is None else moved)
        self.peaks["is_stale"][members[is_sure & (not has_changed)]] = False
        self.peaks["is_stale"][index] = is_new or has_changed
        self.peaks["is_new"][index], self.peaks["hint"][index] = False, np.nan

    def _best_move(self, fit: Fit, peak: Array) -> Fit | None:
        """For the first peak of a fit, the move that lowers cost plus prices most, if any does."""
        shapes, patch, own, is_free = self.shapes, fit.patch, fit.coordinates[0], fit.is_free
        others = self.peaks[self.peaks["strength"] > max(fit.strengths[0], peak["strength"])]
        price = float(self._prices(own[None], others)[0])
        freeing = _FREEING * self.price * shapes.is_stated
        best, least = None, fit.cost

        def attempt(coordinates: Array, free: Array, extra: float) -> None:
            nonlocal best, least
            trial = fitted(patch, coordinates, free, _ROUGH, least - extra)
            if len(trial) > len(fit):  # the weaker of the pair pays
                weaker = 0 if trial.strengths[0] < trial.strengths[-1] else -1
                extra = self._prices(trial.coordinates[weaker, None], np.append(others, peak))[0]
            # A margin, so that no move is made and undone for ever.
            if (total := trial.cost + extra + 2 * _ROUGH * (extra > 0)) < least:
                best, least = trial, total

        if np.sum(fit.amplitudes[:, 0] ** 2) < _SURE * price * fit.covariances[2][0, -1]:
            rest = fit.coordinates[1:].copy()
            if len(rest) and shapes.distances(rest[:1], own[None])[0] < _BESIDE:  # they merge
                share = fit.strengths[0] / fit.strengths[:2].sum()
                rest[0, : shapes.n_places] += share * shapes.way(rest[:1], own[None])[0]
            attempt(rest, is_free[1:], -price - freeing * is_free[0])
        flipped, has_hint = np.append(~is_free[0], is_free[1:]), not np.isnan(peak["hint"][0])
        if freeing and is_free[0]:
            fixed = fit.coordinates.copy()
            fixed[0, 1:] = shapes.typical[1:]
            attempt(fixed, flipped, -freeing)
        elif freeing and has_hint and shapes.precisions.any():
            attempt(fit.coordinates, flipped, freeing)
        for first, second in [(own, peak["hint"]), *shapes.halves(own)] if has_hint else ():
            coordinates = np.vstack([first, fit.coordinates[1:], second])
            attempt(coordinates, np.append(is_free, not shapes.is_stated), self.price)
        return best

    def _replace(self, members: Array, fit: Fit) -> None:
        """A fit with a peak less has lost the first, and one with a peak more has it last."""
        self.render(self.peaks[members], 1, self.rest)
        if len(fit) < len(members):
            self.peaks["strength"][members[0]], members = 0, members[1:]
        elif len(fit) > len(members):
            members = np.append(members, len(self.peaks))
            self.peaks = np.append(self.peaks, self.peaks[members[0]])
            self.peaks["is_stale"][-1], self.peaks["hint"][-1] = True, np.nan
        if len(fit):
            found = self.peaks[members]
            self.describe(found, fit)
            self.peaks[members] = found
            self.render(found, -1, self.rest)
