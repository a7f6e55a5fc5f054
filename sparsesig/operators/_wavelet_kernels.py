"""One level of the periodized wavelet transform on a stack of planes.

Both directions are in polyphase form: two outputs from two inputs by a 2x2 matrix per pair of
taps. Each row goes through both axes while it is in cache. The last sample of an odd length takes
no part and joins the low band, which keeps the transform square and orthogonal.

`image` is (planes, rows, columns). Details live at their packed places in ``packed[planes[p]]``,
and the low-low band in the corner of ``coarse[p]``, which may be the same array. Unless `across` is
true, only the middle axis is transformed. A job is one row of the low band.
"""

import numpy as np

from .._core.arrays import Array
from .._core.jit import borrowing_kernel, inlined, kernel
from .._core.simd import LANES, Lanes, deinterleave, interleave, load, splat, store

Place = tuple[Array, int]  # an array and an offset into its flat memory


@inlined
def _filter_pair(
    a: Place, a_steps: Array, b: Place, b_steps: Array, taps: Array, u: Place, v: Place, count: int
) -> None:
    """(u[j], v[j]) = sum over k of taps[k] @ (a[a_steps[k] + j], b[b_steps[k] + j])."""
    zero = splat(taps.dtype.type(0))
    wide = np.finfo(taps.dtype).bits == 32  # in double precision, eight sums would spill
    block, j = (4 if wide else 2) * LANES, 0
    while count >= block and j < count:
        j = min(j, count - block)  # the last block overlaps the one before
        u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = zero
        for k in range(len(taps)):
            for side in range(2):
                source, at = (a[0], a[1] + a_steps[k]) if side == 0 else (b[0], b[1] + b_steps[k])
                to_u, to_v = splat(taps[k, 0, side]), splat(taps[k, 1, side])
                x0, x1 = load(source, at + j), load(source, at + j + LANES)
                u0, u1, v0, v1 = u0 + to_u * x0, u1 + to_u * x1, v0 + to_v * x0, v1 + to_v * x1
                if wide:
                    x2, x3 = load(source, at + j + 2 * LANES), load(source, at + j + 3 * LANES)
                    u2, u3, v2, v3 = u2 + to_u * x2, u3 + to_u * x3, v2 + to_v * x2, v3 + to_v * x3
        _store_two(u, j, u0, u1)
        _store_two(v, j, v0, v1)
        if wide:
            _store_two(u, j + 2 * LANES, u2, u3)
            _store_two(v, j + 2 * LANES, v2, v3)
        j += block
    for i in range(j, count):
        first = second = taps.dtype.type(0)
        for k in range(len(taps)):
            x, y = a[0][a[1] + a_steps[k] + i], b[0][b[1] + b_steps[k] + i]
            first += taps[k, 0, 0] * x + taps[k, 0, 1] * y
            second += taps[k, 1, 0] * x + taps[k, 1, 1] * y
        u[0][u[1] + i], v[0][v[1] + i] = first, second


@inlined
def _store_two(place: Place, j: int, first: Lanes, second: Lanes) -> None:
    store(place[0], place[1] + j, first)
    store(place[0], place[1] + j + LANES, second)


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


@borrowing_kernel
def _split_row(
    row: Place, length: int, taps: Array, ramp: Array, scratch: Array, low: Place, high: Place
) -> None:
    half, (data, at) = length // 2, row
    # Unzip into two phases, each with a margin of wrapped samples on both sides.
    margin = len(taps) // 2
    even = -(-margin // LANES) * LANES  # aligned stores are the faster
    odd = 3 * even + half
    for j in range(0, half - LANES + 1, LANES):
        first, second = deinterleave(load(data, at + 2 * j), load(data, at + 2 * j + LANES))
        store(scratch, even + j, first)
        store(scratch, odd + j, second)
    for j in range(half - half % LANES, half):
        scratch[even + j], scratch[odd + j] = data[at + 2 * j], data[at + 2 * j + 1]
    for j in range(margin):
        before, after = _wrap(j - margin, half), _wrap(j, half)
        for phase in even, odd:
            scratch[phase - margin + j] = scratch[phase + before]
            scratch[phase + half + j] = scratch[phase + after]
    a, b = (even - margin, odd - margin) if len(taps) % 2 else (odd - margin, even - margin + 1)
    _filter_pair((scratch, a), ramp, (scratch, b), ramp, taps, low, high, half)
    if length % 2:
        low[0][low[1] + half] = data[at + length - 1]


@borrowing_kernel
def _merge_row(
    low: Place, high: Place, length: int, taps: Array, ramp: Array, scratch: Array, row: Place
) -> None:
    half, shift, (data, at) = length // 2, 1 - len(taps), row
    margin = len(taps) - 1
    padded = margin + half
    _copy(low, (scratch, margin), half)
    _copy(high, (scratch, padded + margin), half)
    for j in range(margin):
        source = margin + _wrap(j - margin, half)
        scratch[j], scratch[padded + j] = scratch[source], scratch[padded + source]
    even, odd = 2 * padded, 2 * padded + half
    _filter_pair(
        (scratch, 0), ramp, (scratch, padded), ramp, taps, (scratch, even), (scratch, odd), half
    )
    wrapped = len(taps) // 2 if half >= len(taps) + LANES else half
    for j in range(wrapped):
        data[at + _wrap(2 * j + shift, 2 * half)] = scratch[even + j]
        data[at + _wrap(2 * j + shift + 1, 2 * half)] = scratch[odd + j]
    for block in range(wrapped, half, LANES):
        j = min(block, half - LANES)
        first, second = interleave(load(scratch, even + j), load(scratch, odd + j))
        store(data, at + 2 * j + shift, first)
        store(data, at + 2 * j + shift + LANES, second)
    if length % 2:
        data[at + length - 1] = low[0][low[1] + half]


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
    pairs = rows // 2
    low_rows, low_columns = rows - pairs, (columns + 1) // 2
    source, details, smooth = image.reshape(-1), packed.reshape(-1), coarse.reshape(-1)
    lines = np.empty(2 * columns if across else 0, image.dtype)
    scratch = np.empty(columns + 2 * len(taps) + 4 * LANES if across else 0, image.dtype)
    ramp, even_rows, odd_rows = np.arange(len(taps)), np.arange(len(taps)), np.arange(len(taps))
    for job in range(start, stop):
        plane, i = divmod(job, low_rows)
        top = (source, plane * rows * columns)
        low_low = (smooth, (plane * coarse.shape[1] + i) * coarse.shape[2])
        upper = (planes[plane] * packed.shape[1] + i) * packed.shape[2]
        lower = upper + low_rows * packed.shape[2]
        low = (source, top[1] + (i + pairs) * columns)
        if i < pairs:
            for k in range(len(taps)):
                first = 2 * (i + k) + 1 - len(taps)
                even_rows[k] = _wrap(first, 2 * pairs) * columns
                odd_rows[k] = _wrap(first + 1, 2 * pairs) * columns
            low, high = ((lines, 0), (lines, columns)) if across else (low_low, (details, lower))
            _filter_pair(top, even_rows, top, odd_rows, taps, low, high, columns)
            if across:
                high_high = (details, lower + low_columns)
                _split_row(high, columns, taps, ramp, scratch, (details, lower), high_high)
        if across:
            _split_row(low, columns, taps, ramp, scratch, low_low, (details, upper + low_columns))
        elif i >= pairs:
            _copy(low, low_low, columns)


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
    pairs = rows // 2
    low_rows, left = rows - pairs, (columns + 1) // 2 if across else columns
    target, details, smooth = image.reshape(-1), packed.reshape(-1), coarse.reshape(-1)
    lines = np.empty(2 * columns if across else 0, image.dtype)
    scratch = np.empty(2 * columns + 2 * len(taps) if across else 0, image.dtype)
    ramp, coarse_rows, packed_rows = (
        np.arange(len(taps)),
        np.arange(len(taps)),
        np.arange(len(taps)),
    )
    for job in range(start, stop):
        plane, i = divmod(job, low_rows)
        low_low = (smooth, plane * coarse.shape[1] * coarse.shape[2])
        upper = planes[plane] * packed.shape[1] * packed.shape[2]
        lower = upper + low_rows * packed.shape[2]
        if i >= pairs:
            low = (smooth, low_low[1] + i * coarse.shape[2])
            row = (target, (plane * rows + i + pairs) * columns)
            if across:
                high = (details, upper + i * packed.shape[2] + left)
                _merge_row(low, high, columns, taps, ramp, scratch, row)
            else:
                _copy(low, row, columns)
            continue
        for k in range(len(taps)):
            first = _wrap(i + k + 1 - len(taps), pairs)
            coarse_rows[k], packed_rows[k] = first * coarse.shape[2], first * packed.shape[2]
        even = (target, (plane * rows + _wrap(2 * i + 1 - len(taps), 2 * pairs)) * columns)
        odd = (target, (plane * rows + _wrap(2 * i + 2 - len(taps), 2 * pairs)) * columns)
        u, v = ((lines, 0), (lines, columns)) if across else (even, odd)
        _filter_pair(low_low, coarse_rows, (details, lower), packed_rows, taps, u, v, left)
        if across:
            low, high = (details, upper + left), (details, lower + left)
            u_right, v_right = (lines, left), (lines, columns + left)
            _filter_pair(
                low, packed_rows, high, packed_rows, taps, u_right, v_right, columns - left
            )
            _merge_row(u, u_right, columns, taps, ramp, scratch, even)
            _merge_row(v, v_right, columns, taps, ramp, scratch, odd)


@kernel
def analyse_all_levels(image: Array, taps: Array, levels: int) -> Array:
    """The whole transform in one call, for planes so small that Python would be the cost."""
    packed, planes = np.empty_like(image), np.arange(len(image))
    for _ in range(levels):
        count, rows, columns = image.shape
        coarse = np.empty((count, (rows + 1) // 2, (columns + 1) // 2), image.dtype)
        analyse_planes(image, packed, planes, coarse, taps, *_all_jobs(coarse))
        image = coarse
    for plane, row in np.ndindex(image.shape[:2]):
        _copy((image[plane, row], 0), (packed[plane, row], 0), image.shape[2])
    return packed


@kernel
def synthesise_all_levels(packed: Array, taps: Array, levels: int) -> Array:
    count, rows, columns = packed.shape
    image, planes = packed, np.arange(count)
    for depth in range(levels - 1, -1, -1):
        coarse, image = (
            image,
            np.empty((count, -(-rows >> depth), -(-columns >> depth)), taps.dtype),
        )
        synthesise_planes(image, packed, planes, coarse, taps, *_all_jobs(image[:, ::2]))
    return image


@inlined
def _all_jobs(low_rows: Array) -> tuple[bool, int, int]:
    return True, 0, low_rows.shape[0] * low_rows.shape[1]
