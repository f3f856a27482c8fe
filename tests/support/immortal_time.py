"""Follow-up with immortal time, and sound follow-up that resembles it. Times are in days."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from equipoise.core import Outcome
from equipoise.prepare.immortal import immortal_time

DAYS = np.r_[0, np.geomspace(1e-4, 4_000, 600)]


def weibull(shape, scale=1_200):
    return lambda days: (days / scale) ** shape


def gompertz(days):
    return 0.25 * np.expm1(days / 800)


def log_logistic(days):
    return np.log1p(days / 700)


def patients(
    seed,
    n=1_500,
    cumulative_hazard=lambda days: days / 1_200,
    ratio=lambda days: 1,
    ratio_of_controls=lambda days: 1,
    survived=None,
    added=None,
    stays=(4_000, 4_000),
    unit=1,
):
    """Return who is treated, who has the event, and when. `stays` are mean times to dropout."""
    rng = np.random.default_rng(seed)
    frailty = rng.gamma(5, 0.2, n)
    treated = rng.random(n) < 0.2 + 0.15 * frailty
    draw, steps = rng.exponential(1 / frailty), np.diff(cumulative_hazard(DAYS), prepend=0)
    times = (np.interp(draw, np.cumsum(steps * r(DAYS)), DAYS) for r in (ratio, ratio_of_controls))
    time = np.where(treated, *times)
    end = np.minimum(rng.exponential(np.where(treated, *stays)), rng.uniform(900, 1_800, n))
    has_event, time = time <= end, np.minimum(time, end)
    if survived:
        treated &= survived(rng, n) < time
    if added:
        time = time + treated * added(rng, n)
    return treated, has_event, np.ceil(time / unit)


def is_refused(treated, has_event, time):
    """Call the detector alone, which is far quicker than preparing a table."""
    order, n = np.argsort(~treated), len(time)
    outcome = Outcome("y", "survival", has_event[order] * 1.0, np.ones(n, bool), time[order])
    cohort = SimpleNamespace(
        groups=[slice(0, treated.sum()), slice(treated.sum(), n)],
        treatment=SimpleNamespace(pairs=[(0, 1)], plurals=["treated", "controls"]),
    )
    table = SimpleNamespace(source=SimpleNamespace(unnamed=[]))
    return bool(immortal_time(cohort, outcome, table, SimpleNamespace(time="days")))


def fixed(days):
    return lambda rng, n: days


def gamma(shape, mean):
    return lambda rng, n: rng.gamma(shape, mean / shape, n)


def waning(first, half_life):
    return lambda days: 1 - (1 - first) * 0.5 ** (days / half_life)


def surgery(days):
    return 1 + 12 * np.exp(-days / 20)


IMMORTAL = {
    "90 days added": partial(patients, added=fixed(90)),
    "a year added, few patients": partial(patients, n=250, added=fixed(365)),
    "a week added, many patients": partial(patients, n=40_000, added=fixed(7)),
    "added, in months": partial(patients, added=fixed(120), unit=30),
    "added, rising": partial(patients, added=fixed(270), cumulative_hazard=gompertz),
    "added, falling": partial(patients, added=fixed(60), cumulative_hazard=log_logistic),
    "added to a real benefit": partial(patients, added=fixed(180), ratio=lambda days: 0.6),
    "random, added": partial(patients, added=gamma(6, 180)),
    "skewed, added": partial(patients, n=4_000, added=gamma(1.5, 180)),
    "90 days survived": partial(patients, survived=fixed(90)),
    "survived, in months": partial(patients, survived=gamma(4, 200), unit=30),
    "survived, rising": partial(patients, survived=gamma(4, 400), cumulative_hazard=weibull(1.6)),
    "survived, falling": partial(patients, survived=gamma(2, 150), cumulative_hazard=log_logistic),
    "a month, steeply falling": partial(
        patients, survived=fixed(30), cumulative_hazard=weibull(0.45)
    ),
    "short and random, steeply falling": partial(
        patients, survived=gamma(3, 45), cumulative_hazard=weibull(0.5)
    ),
    "skewed, many patients": partial(patients, n=30_000, survived=gamma(1, 120)),
}
SOUND = {
    "vaccine": partial(patients, n=8_000, ratio=lambda days: 0.08),
    "very strong": partial(patients, ratio=lambda days: 0.02, cumulative_hazard=weibull(1, 200)),
    "very harmful": partial(patients, ratio=lambda days: 15),
    "waning": partial(patients, ratio=waning(0.15, 180)),
    "waning, few patients": partial(patients, n=300, ratio=waning(0.15, 300)),
    "waning, many patients": partial(patients, n=40_000, ratio=waning(0.1, 200)),
    "waning, in months": partial(patients, n=5_000, ratio=waning(0.2, 120), unit=30),
    "waning, rising": partial(patients, ratio=waning(0.15, 250), cumulative_hazard=gompertz),
    "waning, falling": partial(patients, ratio=waning(0.25, 200), cumulative_hazard=log_logistic),
    "waning, controls drop out": partial(patients, ratio=waning(0.15, 200), stays=(8_000, 1_000)),
    "surgery": partial(patients, ratio_of_controls=surgery),
    "surgery, in months": partial(patients, ratio_of_controls=surgery, unit=30),
    "surgery, many patients": partial(patients, n=20_000, ratio_of_controls=surgery),
    "surgery, rising": partial(patients, ratio_of_controls=surgery, cumulative_hazard=gompertz),
    "surgery, falling": partial(
        patients, ratio_of_controls=surgery, cumulative_hazard=log_logistic
    ),
    "delayed benefit": partial(patients, ratio=lambda days: np.where(days < 200, 1, 0.4)),
    "delayed harm": partial(patients, ratio=lambda days: np.where(days < 200, 1, 3)),
    "run-in": partial(
        patients, ratio=lambda days: 0.5, cumulative_hazard=lambda days: (days - 180).clip(0) / 900
    ),
}
