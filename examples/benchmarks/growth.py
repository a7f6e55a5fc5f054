"""Time and memory of each task at a usual size and at ten times that.

Each figure comes from a fresh process. Memory is the rise of its peak resident size during the
call, which includes the result. Reading that peak needs Linux. Growth is judged by CPU time on one
worker, which other jobs on the machine disturb the least.
"""

import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from harness import main, report
from scipy import ndimage
from skimage.data import camera

import sparsesig as ss

SIDE = 256
PART = camera()[100 : 100 + SIDE, 150 : 150 + SIDE]


def scene(scale):
    """A part of the photograph, repeated to `scale` times its pixels."""
    side = round(SIDE * scale**0.5)
    return np.pad(PART, (0, max(side - SIDE, 0)), "symmetric")[:side, :side].astype(np.float32)


def noisy(image, sigma, rng):
    return image + sigma * rng.standard_normal(image.shape, np.float32)


def denoise(scale, rng):
    return noisy(scene(scale), 25, rng), ss.denoise


def deblur(scale, rng):
    psf = ss.deblurring.motion_psf(13, angle=30)
    return noisy(ndimage.convolve(scene(scale), psf), 2, rng), partial(ss.deblur, psf=psf)


def inpaint(scale, rng):
    image = scene(scale)
    image[rng.random(image.shape, np.float32) < 0.5] = np.nan
    return image, ss.inpaint


def detect(scale, rng):
    points = (rng.random(scene(4 * scale).shape, np.float32) < 1e-3).astype(np.float32)
    image = noisy(ndimage.gaussian_filter(250 * points, 2), 1, rng)
    return image, partial(ss.detect, atoms=ss.detection.spots(std=2))


def spikes(scale, rng):
    model = ss.spikes.GaussianPSF((64, 64), 1.2)
    frames = [
        model(rng.uniform(2, 61, (10, 2)), rng.uniform(1500, 3000, 10))
        for _ in range(max(round(50 * scale), 2))
    ]
    return noisy(np.array(frames, np.float32) + 100, 5, rng), partial(ss.find_spikes, model=model)


def codec(scale, rng):
    return scene(scale), lambda image, workers: ss.sensing.decode(
        ss.sensing.encode(image), workers=workers
    )


def reconstruct(scale, rng):
    image = scene(scale)
    A = ss.operators.Hadamard(image.shape, image.size // 4, seed=0)
    return A(image), partial(ss.reconstruct, A, sigma=0)


def upscale(scale, rng):
    return noisy(scene(scale / 4), 2, rng), partial(ss.upscale, factor=2)


def demosaic(scale, rng):
    return noisy(scene(scale), 3, rng), partial(ss.demosaic, pattern="RGGB")


def mri(scale, rng):
    image = scene(scale)
    A = ss.operators.SampledFourier(ss.sensing.radial_mask(image.shape, 0.3))
    return A(noisy(image, 2, rng)), ss.sensing.reconstruct_mri


def ct(scale, rng):
    """More slices. The work on one slice grows with its pixels times its views."""
    image, angles = np.pad(scene(1 / 16), 16) / 1e4, np.arange(0, 180, 4)
    sinogram = ss.operators.Radon(image.shape, angles)(image)
    stack = noisy(np.array([sinogram] * max(round(2 * scale), 1)), 0.01, rng)
    return stack, partial(ss.sensing.reconstruct_ct, angles=angles)


def defects(scale, rng):
    image = noisy(scene(4 * scale), 3, rng)
    image[:8] = 0
    return image + 300 * (rng.random(image.shape, np.float32) < 1e-3), ss.find_defects


def texture(scale, rng):
    """A hole of 24x24 in each 128x128."""
    image = scene(scale / 4)
    rows, columns = np.indices(image.shape) % 128
    image[(abs(rows - 20) < 12) & (abs(columns - 20) < 12)] = np.nan
    return image, partial(ss.inpaint, texture=True)


def film(scale, rng):
    frames = np.array([scene(1 / 4)] * max(round(16 * scale), 4))
    return noisy(frames, 20, rng), partial(ss.denoise, time_axis=0)


def tones(scale, rng):
    times = np.arange(round(16_000 * scale))
    notes = sum(np.sin(times * step + 3 * np.sin(times / 900)) for step in (0.07, 0.11, 0.19))
    return noisy(notes.astype(np.float32), 0.05, rng)


def sound(scale, rng):
    return tones(4 * scale, rng), ss.denoise


def declip(scale, rng):
    return tones(scale, rng).clip(-2, 2), ss.inpainting.declip


def pulses(count, pulse, rng):
    onsets = (rng.random(count) < 0.01) * rng.uniform(1, 2, count)
    return noisy(np.convolve(onsets, pulse)[:count].astype(np.float32), 0.1, rng)


def events(scale, rng):
    return pulses(round(20_000 * scale), 0.95 ** np.arange(150), rng), ss.find_events


def patterns(scale, rng):
    record = pulses(round(20_000 * scale), np.hanning(24) * np.sin(np.arange(24) / 2), rng)
    return record, partial(ss.learn_conv_dictionary, n_atoms=2, atom_shape=(32,), rng=0)


def spectrum(scale, rng):
    axis = np.arange(round(2000 * scale))
    peaks = 50 / (1 + ((axis % 200 - 100) / 4) ** 2) + 20 * np.sin(axis / 900)
    return noisy(peaks.astype(np.float32), 1, rng)


def peaks(scale, rng):
    record = spectrum(scale, rng)
    return record, partial(ss.find_spikes, model=ss.spikes.Lines(np.arange(len(record))))


def parts(*names, **options):
    return lambda data, workers: ss.separate(data, *names, workers=workers, **options)


def baseline(scale, rng):
    return spectrum(10 * scale, rng), parts("smooth", "peaks")


def cartoon(scale, rng):
    return scene(scale), parts("cartoon", "texture")


def background(scale, rng):
    frames = np.array([scene(1 / 16)] * max(round(50 * scale), 8))
    frames += 80 * (rng.random(frames.shape) < 0.02)
    return noisy(frames, 2, rng), parts("lowrank", "sparse", time_axis=0)


PICTURES = [denoise, deblur, inpaint, texture, reconstruct, upscale, demosaic, mri, ct, codec]
OBJECTS = [defects, detect, spikes, cartoon, film, background]
RECORDS = [sound, declip, events, patterns, peaks, baseline]


def peak_bytes():
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def by_chunks(call, data, workers):
    import dask.array as da

    result = call(da.from_array(data, 512, name=False))
    return result.compute(num_workers=workers) if isinstance(result, da.Array) else result


def measure(task, scale, use_dask):
    """The input's shape, the CPU time and the memory."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    (small, warm_up), (data, call) = task(1 / 4, rng), task(scale, rng)
    if use_dask:
        warm_up, call = partial(by_chunks, warm_up), partial(by_chunks, call)
    warm_up(small, workers=1)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start = peak_bytes(), time.process_time()
    call(data, workers=1)
    return "x".join(map(str, data.shape)), time.process_time() - start, peak_bytes() - before


def in_fresh_processes(tasks, scales, use_dask=False):
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for task in tasks:
            rows = [pool.submit(measure, task, scale, use_dask).result() for scale in scales]
            figures = (
                f"{shape}: {cpu:.2f} s, {memory / 1e6:.0f} MB" for shape, cpu, memory in rows
            )
            report(task.__name__, "on Dask" if use_dask else "", "; ".join(figures))


def pictures():
    in_fresh_processes(PICTURES, [1, 10])


def objects():
    in_fresh_processes(OBJECTS, [1, 10])


def records():
    in_fresh_processes(RECORDS, [1, 10])


def large():
    """16 megapixels, in memory and as a Dask array."""
    for use_dask in False, True:
        in_fresh_processes([denoise], [256], use_dask)


if __name__ == "__main__":
    main(__doc__, [pictures, objects, records, large])
