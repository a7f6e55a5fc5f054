"""Fit the map from statistics to noise, and write its table into the package.

    pip install -e ".[training]"
    pip download --no-deps -d CACHE miniworld==2.1.0 robosuite==1.5.2
    python training/fit.py pictures CACHE
    python training/fit.py records CACHE

Examples are simulated once, and kept in the folder CACHE. Delete its .npz files after changing a
statistic or a simulator.
"""

import argparse
import collections
import functools
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import joblib
import numpy as np
import optax

import examples
from sparsesig.noise._fitted import network

_CELLS_PER_STEP = 3000


def load(kind, cache):
    """Examples in groups with the same number of cells."""
    groups = collections.defaultdict(list)
    for file in sorted(cache.glob(f"{kind}_*.npz")):
        group = dict(np.load(file))
        groups[group["own"].shape[1]].append(group)
    return [
        {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
        for parts in groups.values()
    ]


def first_weights(features, bands, rng):
    width, whole, shared = 64, 96, 4
    sizes = {
        "first": (features.shape[1], 80),
        "second": (80, width),
        "context_scores": (width, 2),
        "context": (2 * width, 48),
        "context_out": (48, width),
        "third": (width, width),
        "guess": (width, 2 + shared),
        "fourth": (width + 4 * (3 + shared) + 11, width),
        "band_scores": (width, 2),
        "whole_scores": (width, 2),
        "whole": (2 * width + 2 * bands + 48, whole),
        "whole_again": (whole, whole),
        "whole_out": (whole, 32),
        "fifth": (width, 32),
        "level": (32, 8),
        "kept": (whole, bands),
        "spectrum": (whole, bands),
        "odds": (whole, 4),
    }
    weights = {"centre": features.mean(axis=0), "spread": features.std(axis=0) + 0.02}
    for name, (inputs, outputs) in sizes.items():
        size = 0.15 if outputs < 32 or name.endswith("_out") else 1.2
        weights[name] = rng.normal(0, size / inputs**0.5, (inputs, outputs))
        weights[f"{name}_bias"] = np.zeros(outputs)
    return weights


def costs(weights, example, grid, widths):
    """Decibels lost to the estimate, decibels of harm, its error, and that of its odds."""
    example = {name: values.astype("f4") for name, values in example.items()}
    inputs = (example[name] for name in ("features", "own", "brightness", "usable"))
    levels, spectrum, odds = network.evaluate(weights, *inputs, network.neighbourhoods(grid), jnp)
    shares = example["usable"] / example["usable"].sum()
    assumed = jnp.exp(levels.clip(-25, 25))[:, None] * jnp.exp(spectrum.clip(-20, 10))
    noise = jnp.exp(example["level"])[:, None] * jnp.exp(example["spectrum"])
    floor = jnp.exp(example["floor"]) + 0.004 * (noise @ widths)[:, None]
    # A Wiener filter that assumes the wrong noise adds this much to the error of the right one.
    total = (scene := jnp.exp(example["scene"])) + noise + 1e-12
    added = (jnp.minimum(assumed, total) - noise) * (jnp.minimum(assumed, total) - noise) / total
    removable = widths.at[0].set(0)
    least, added, before = (
        shares @ error @ removable for error in (scene / total * noise + 5 * floor, added, noise)
    )
    lost = 10 * jnp.log10(1 + added / least)
    harm = jnp.maximum(10 * jnp.log10((least + added) / jnp.maximum(before, least)), 0)
    errors = jnp.log((assumed + floor) / (noise + floor))
    # Every cell and band counts for something, and those with the most noise for more.
    cells, bands = shares * jnp.exp(example["level"] / 2), widths * jnp.exp(example["spectrum"])
    cells = (shares + cells / cells.sum()) / 2
    bands = (widths + 1 / len(widths) + 2 * bands / bands.sum()) / 4
    error = cells @ jnp.sqrt(errors**2 + 0.05**2) @ bands
    doubt = optax.sigmoid_binary_cross_entropy(odds, example["flags"]).sum()
    return jnp.array([lost, harm, error, doubt])


def fit(kind, groups, weights, passes, rate, rng):
    widths = jnp.array(examples.WIDTHS[kind] / examples.WIDTHS[kind].sum())
    batches, held = [], []
    for index, group in enumerate(groups):
        count, cells = group["own"].shape
        size = min(_CELLS_PER_STEP // cells, 64)
        held += [(index, np.arange(size) + at) for at in range(0, count // 30, size)]
        batches.append((held[-1][1][-1] + 1, count, size))
    steps = passes * sum((count - first) // size for first, count, size in batches)
    rates = iter(rate * np.minimum(np.arange(steps) / 200, np.linspace(1, 0, steps)).astype("f4"))
    optimiser = optax.chain(optax.clip_by_global_norm(3), optax.adamw(1.0, weight_decay=0.05))
    fixed = {name: jnp.array(weights.pop(name), "f4") for name in ("centre", "spread")}
    weights = {name: jnp.array(values, "f4") for name, values in weights.items()}

    def loss(weights, batch):
        cells = batch["own"].shape[1]
        grid = (1, 1, cells) if kind == "records" else (1, *[round(cells**0.5)] * 2)
        each = functools.partial(costs, weights | fixed, grid=grid, widths=widths)
        means = jax.vmap(each)(batch).mean(axis=0)
        return means @ jnp.array([1, 1, 2.5, 0.4]), means

    @jax.jit
    def step(weights, state, batch, rate):
        gradients, means = jax.grad(loss, has_aux=True)(weights, batch)
        updates, state = optimiser.update(jax.tree.map(jnp.nan_to_num, gradients), state, weights)
        return jax.tree.map(lambda old, by: old + rate * by, weights, updates), state, means

    def batch_of(index, rows):
        return {name: values[rows] for name, values in groups[index].items()}

    state = optimiser.init(weights)
    for done in range(passes):
        order = [
            (index, rows)
            for index, (first, count, size) in enumerate(batches)
            for rows in (first + rng.permutation(count - first))[(count - first) % size :].reshape(
                -1, size
            )
        ]
        fitted = []
        for at in rng.permutation(len(order)):
            weights, state, means = step(weights, state, batch_of(*order[at]), next(rates))
            fitted.append(np.asarray(means))
        unseen = [step(weights, state, batch_of(*batch), np.float32(0))[2] for batch in held]
        scores = (np.mean(part, axis=0).round(3) for part in (fitted, unseen))
        print("pass", done, "fitted {} held out {}".format(*scores), f"{time.process_time():.0f} s")
        yield {name: np.asarray(values, "f2") for name, values in (weights | fixed).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=list(examples.WIDTHS))
    parser.add_argument("cache", type=Path)
    parser.add_argument("--passes", type=int, default=20)
    parser.add_argument("--rate", type=float, default=3e-3)
    parser.add_argument("--start", type=Path, help="a table to go on from")
    parser.add_argument("--output", type=Path, help="by default, the package's own table")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    if not any(options.cache.glob(f"{options.kind}_*.npz")):
        seeds, simulate = range(examples.SEEDS[options.kind]), joblib.delayed(examples.simulate)
        joblib.Parallel(-1)(simulate(options.kind, seed, options.cache) for seed in seeds)
    groups = load(options.kind, options.cache)
    features = np.concatenate([g["features"][:300][g["usable"][:300] > 0] for g in groups])
    weights = first_weights(features.astype(float), len(examples.WIDTHS[options.kind]), rng)
    weights = weights if options.start is None else dict(np.load(options.start))
    target = options.output or Path(network.__file__).with_name(f"{options.kind}.npz")
    for table in fit(options.kind, groups, weights, options.passes, options.rate, rng):
        np.savez_compressed(target, **table)


if __name__ == "__main__":
    main()
