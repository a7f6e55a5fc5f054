"""One level of the periodized wavelet transform on a stack of planes.

Both directions are in polyphase form: two outputs from two inputs by a 2x2 matrix per pair of
taps. Each row goes through both axes while it is in cache. The last sample of an odd length takes
no part and joins the low band, which keeps the transform square and orthogonal.

`image` is (planes, rows, columns). Details live at their packed places in ``packed[planes[p]]``,
and the low-low band in the corner of ``coarse[p]``, which may be the same array. Unless `across` is
true, only the middle axis is transformed. A job is one row of the low band.
"""

import numpy as np

from ..._core.arrays import Array
from ..._core.jit import inlined, kernel
from ..._core.simd import LANES, Lanes, deinterleave, interleave, load, prefetch, splat, store

Place = tuple[Array, int]  # an array and an offset into its flat memory
Rows = tuple[Array, int, Array]  # a place, and the further offset of the row under each tap

# Where the two outputs go: to two lines; each to a line of its even and one of its odd samples,
# which lies half way to the other's; or in turns to one line.
_APART, _UNZIPPED, _ZIPPED = range(3)


@inlined
def _filter_pair(
    a: Rows, b: Rows, taps: Array, u: Place, v: Place, count: int, order: int, ahead: int
) -> None:
    """(u[j], v[j]) = sum over k of taps[k] @ (a[k][j], b[k][j]), stored in the given `order`.

    `ahead` says how much further on the next job will read, to fetch that meanwhile.
    """
    zero = splat(taps.dtype.type(0))
    even_count = count & -2 if order == _UNZIPPED else count
    wide = np.finfo(taps.dtype).bits == 32 and even_count >= 4 * LANES  # doubles would spill
    block, j = (4 if wide else 2) * LANES, 0
    next_a, next_b = a[1] + a[2][len(taps) - 1] + ahead, b[1] + b[2][len(taps) - 1] + ahead
    while even_count >= block and j < even_count:
        j = min(j, even_count - block)  # the last block overlaps the one before
        if ahead:
            for at in j, j + block // 2:
                prefetch(a[0], next_a + at)
                prefetch(b[0], next_b + at)
        u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = zero
        for k in range(len(taps)):
            for side in range(2):
                source, at = (a[0], a[1] + a[2][k]) if side == 0 else (b[0], b[1] + b[2][k])
                to_u, to_v = splat(taps[k, 0, side]), splat(taps[k, 1, side])
                x0, x1 = load(source, at + j), load(source, at + j + LANES)
                u0, u1, v0, v1 = u0 + to_u * x0, u1 + to_u * x1, v0 + to_v * x0, v1 + to_v * x1
                if wide:
                    x2, x3 = load(source, at + j + 2 * LANES), load(source, at + j + 3 * LANES)
                    u2, u3, v2, v3 = u2 + to_u * x2, u3 + to_u * x3, v2 + to_v * x2, v3 + to_v * x3
        _store_sixteen(u, v, j, (u0, u1, v0, v1), order)
        if wide:
            _store_sixteen(u, v, j + 2 * LANES, (u2, u3, v2, v3), order)
        j += block
    for i in range(j, count):
        at = i // 2 + i % 2 * (v[1] - u[1]) // 2 if order == _UNZIPPED else i << (order == _ZIPPED)
        u[0][u[1] + at], v[0][v[1] + at] = _filter_one(a, b, taps, i)


@inlined
def _filter_one(a: Rows, b: Rows, taps: Array, j: int) -> tuple[float, float]:
    first = second = taps.dtype.type(0)
    for k in range(len(taps)):
        x, y = a[0][np.uint64(a[1] + a[2][k] + j)], b[0][np.uint64(b[1] + b[2][k] + j)]
        first += taps[k, 0, 0] * x + taps[k, 0, 1] * y
        second += taps[k, 1, 0] * x + taps[k, 1, 1] * y
    return first, second


@inlined
def _store_sixteen(u: Place, v: Place, j: int, values: tuple[Lanes, ...], order: int) -> None:
    u0, u1, v0, v1 = values
    u_at, v_at, gap = u[1] + j, v[1] + j, LANES
    if order == _UNZIPPED:
        (u0, u1), (v0, v1) = deinterleave(u0, u1), deinterleave(v0, v1)
        u_at, v_at, gap = u[1] + j // 2, v[1] + j // 2, (v[1] - u[1]) // 2
    elif order == _ZIPPED:
        (u0, u1), (v0, v1) = interleave(u0, v0), interleave(u1, v1)
        u_at, v_at = u[1] + 2 * j, u[1] + 2 * j + 2 * LANES
    store(u[0], u_at, u0)
    store(u[0], u_at + gap, u1)
    store(v[0], v_at, v0)
    store(v[0], v_at + gap, v1)


@inlined
def _copy(source: Place, target: Place, count: int) -> None:
    for i in range(count):
        target[0][np.uint64(target[1] + i)] = source[0][np.uint64(source[1] + i)]


@inlined
def _wrap(index: int, period: int) -> int:
    while index < 0:
        index += period
    while index >= period:
        index -= period
    return index


@inlined
def _line_layout(half: int, margin: int) -> tuple[int, int]:
    """Where the first of four aligned half rows with margins starts, and how far apart they are."""
    start = (margin // LANES + 1) * LANES
    return start, 2 * start + -(-half // LANES) * LANES


@inlined
def _wrap_lines(lines: Array, start: int, pitch: int, half: int, margin: int) -> None:
    for j in range(margin if half else 0):
        before, after = _wrap(j - margin, half), _wrap(j, half)
        for line in range(4):
            at = start + line * pitch
            lines[np.uint64(at - margin + j)] = lines[np.uint64(at + before)]
            lines[np.uint64(at + half + j)] = lines[np.uint64(at + after)]


@inlined
def _prepare(ramp: Array, identity: Array) -> None:
    """Fill in the steps along a row, and the taps for a row without a partner."""
    for k in range(len(ramp)):
        ramp[k] = k
    identity[0, 0, 0], identity[0, 0, 1], identity[0, 1, 0], identity[0, 1, 1] = 1, 0, 0, 0


@kernel
def analyse_planes(
    image: Array,
    packed: Array,
    planes: Array,
    coarse: Array,
    taps: Array,
    across: bool,
    start: int,
    stop: int,
) -> None:
    _, rows, columns = image.shape
    pairs, half, margin = rows // 2, columns // 2, len(taps) // 2
    source, details, smooth = image.reshape(-1), packed.reshape(-1), coarse.reshape(-1)
    line, pitch = _line_layout(half if across else 0, margin)
    lines, identity = np.empty(4 * pitch, taps.dtype), np.empty((1, 2, 2), taps.dtype)
    steps = np.empty((3, len(taps)), np.intp)
    ramp, even_rows, odd_rows = steps[0], steps[1], steps[2]
    _prepare(ramp, identity)
    # Which phase lies under the first tap depends on the filter's length.
    leading, trailing = (-margin, pitch - margin) if len(taps) % 2 else (pitch - margin, 1 - margin)
    plane, i = divmod(start, rows - pairs)
    for _ in range(start, stop):
        top = plane * rows * columns
        low_low = (smooth, (plane * coarse.shape[1] + i) * coarse.shape[2])
        upper = (planes[plane] * packed.shape[1] + i) * packed.shape[2]
        lower = upper + (rows - pairs) * packed.shape[2]
        if i < pairs:
            for k in range(len(taps)):
                first = 2 * (i + k) + 1 - len(taps)
                even_rows[k] = _wrap(first, 2 * pairs) * columns
                odd_rows[k] = _wrap(first + 1, 2 * pairs) * columns
        else:
            even_rows[0] = odd_rows[0] = (rows - 1) * columns
        even, odd = (source, top, even_rows), (source, top, odd_rows)
        if across:
            u, v = (lines, line), (lines, line + 2 * pitch)
            down = taps if i < pairs else identity
            _filter_pair(even, odd, down, u, v, columns, _UNZIPPED, 2 * columns)
            last = lines[u[1] + half], lines[v[1] + half]
            _wrap_lines(lines, line, pitch, half, margin)
            for side in range(2 if i < pairs else 1):
                at = line + 2 * side * pitch
                low = (details, lower) if side else low_low
                high = (details, (lower if side else upper) + columns - half)
                a, b = (lines, at + leading, ramp), (lines, at + trailing, ramp)
                _filter_pair(a, b, taps, low, high, half, _APART, 0)
                if columns % 2:
                    low[0][low[1] + half] = last[side]
        elif i < pairs:
            _filter_pair(even, odd, taps, low_low, (details, lower), columns, _APART, 0)
        else:
            _copy((source, top + even_rows[0]), low_low, columns)
        plane, i = (plane, i + 1) if i + 1 < rows - pairs else (plane + 1, 0)


@kernel
def synthesise_planes(
    image: Array,
    packed: Array,
    planes: Array,
    coarse: Array,
    taps: Array,
    across: bool,
    start: int,
    stop: int,
) -> None:
    _, rows, columns = image.shape
    pairs, half, margin = rows // 2, columns // 2 if across else 0, len(taps) // 2
    target, details, smooth = image.reshape(-1), packed.reshape(-1), coarse.reshape(-1)
    line, pitch = _line_layout(half, margin)
    lines, identity = np.empty(4 * pitch, taps.dtype), np.empty((1, 2, 2), taps.dtype)
    steps = np.empty((3, len(taps)), np.intp)
    ramp, coarse_rows, packed_rows = steps[0], steps[1], steps[2]
    _prepare(ramp, identity)
    lag = 1 - len(taps) % 2  # if 1, the last pair of outputs straddles the end of a row
    plane, i = divmod(start, rows - pairs)
    for _ in range(start, stop):
        low_low = (smooth, plane * coarse.shape[1] * coarse.shape[2], coarse_rows)
        upper = planes[plane] * packed.shape[1] * packed.shape[2]
        lower = upper + (rows - pairs) * packed.shape[2] if i < pairs else upper
        for k in range(len(taps)):
            first = _wrap(i + k + 1 - len(taps), pairs) if i < pairs else i
            coarse_rows[k], packed_rows[k] = first * coarse.shape[2], first * packed.shape[2]
        even = _wrap(2 * i + 1 - len(taps), 2 * pairs) if i < pairs else rows - 1
        odd = _wrap(even + 1, 2 * pairs) if i < pairs else even
        outputs = (plane * rows + even) * columns, (plane * rows + odd) * columns
        if not across and i == pairs:
            _copy((smooth, low_low[1] + coarse_rows[0]), (target, outputs[0]), columns)
        for side in range(2 if across else i < pairs):
            left = side * (columns - half)
            low = (details, upper + left, packed_rows) if side else low_low
            high, at = (details, lower + left, packed_rows), line + side * pitch
            u = (lines, at) if across else (target, outputs[0])
            v = (lines, at + 2 * pitch) if across else (target, outputs[1])
            down, count = taps if i < pairs else identity, half if side else columns - half
            _filter_pair(low, high, down, u, v, count, _APART, packed.shape[2])
        if across:
            last = lines[line + half], lines[line + 2 * pitch + half]
            _wrap_lines(lines, line, pitch, half, margin)
            for side in range(2 if i < pairs else 1):
                at, to = line + 2 * side * pitch + lag - margin, outputs[side]
                low, high = (lines, at, ramp), (lines, at + pitch, ramp)
                u, v = (target, to + lag), (target, to + lag + 1)
                _filter_pair(low, high, taps, u, v, half - lag, _ZIPPED, 0)
                if lag and half:
                    target[to + 2 * half - 1], target[to] = _filter_one(low, high, taps, half - 1)
                if columns % 2:
                    target[to + columns - 1] = last[side]
        plane, i = (plane, i + 1) if i + 1 < rows - pairs else (plane + 1, 0)
