"""People whose treatment starts and stops, with a truth from running them on under each strategy.

Blood pressure decides who takes a pill, and the pill lowers it, so no regression on it is right.
Stiff arteries, which the table lacks, raise both the pressure and the risk.
"""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

COVARIATES = ["pressure", "smoker", "age"]


@dataclass(frozen=True)
class World:
    uptake: float = -1.8  # the log odds of starting, at an ordinary pressure
    benefit: float = 0.3  # the pill's own effect on the log odds of a stroke
    lowering: float = 5.0  # its effect on the next period's pressure
    deaths: bool = False
    always_above: float = np.inf  # Everyone with such a pressure takes it.
    rival: bool = False  # Whether there is a second pill, 2, which does half as much.
    measures_cost: bool = False  # Then the outcome is a skewed number, and nothing ends follow-up.

    def people(self, rng, n):
        people = pd.DataFrame({"person": np.arange(n), "month": 0, "previous": 0, "ever": False})
        people["stiffness"], people["age"] = rng.normal(size=n), rng.integers(45, 85, n)
        people["smoker"] = rng.binomial(1, 0.25, n)
        pressure = 135 + 6 * people.stiffness + 0.3 * (people.age - 65) + rng.normal(0, 10, n)
        return people.assign(pressure=pressure.round(), spent=0.0)

    def chosen(self, rng, now):
        excess = np.clip(now.pressure - 135, -12, 25) / 12
        worry = 0.8 * excess + 0.3 * now.smoker + 0.25 * np.log1p(now.spent / 100)
        logit = np.where(now.previous > 0, 2.2 + 0.5 * excess, self.uptake + worry)
        takes = (rng.random(len(now)) < expit(logit)) | (now.pressure > self.always_above)
        new_choice = 1 + self.rival * (rng.random(len(now)) < expit(-0.6 * excess))
        return takes * np.where(now.previous > 0, now.previous, new_choice)

    def outcome(self, rng, now, pill):
        strength = np.choose(pill, [0, 1, 0.5])
        harm = 0.035 * (now.pressure - 135).clip(-10) + 0.5 * now.smoker + 0.3 * now.stiffness
        if self.measures_cost:
            return (
                100 * np.exp(harm - self.benefit * strength) * rng.gamma(3, 1 / 3, len(now))
            ).round()
        stroke = rng.random(len(now)) < expit(-3.7 + harm - self.benefit * strength)
        dies = self.deaths & (rng.random(len(now)) < expit(-4 + 0.05 * (now.age - 65) + harm / 2))
        return np.where(stroke, 1, 2 * dies)

    def month_later(self, rng, now, pill, outcome):
        usual = 135 + 6 * now.stiffness + 0.3 * (now.age - 65)
        pressure = usual + 0.6 * (now.pressure - usual) + rng.normal(0, 8, len(now))
        pressure -= self.lowering * np.choose(pill, [0, 1, 0.5])
        later = now.assign(month=now.month + 1, previous=pill, ever=now.ever | (pill > 0))
        later = later.assign(pressure=pressure.round(), spent=1.0 * outcome * self.measures_cost)
        return later[self.measures_cost | (outcome == 0)]

    def observe(self, rng, n, months):
        now, rows = self.people(rng, n), []
        for _ in range(months):
            pill = np.asarray(self.chosen(rng, now))
            outcome = np.asarray(self.outcome(rng, now, pill))
            rows.append(now.assign(pill=pill, outcome=outcome))
            is_lost = rng.random(len(now)) < expit(-3.6 + 0.04 * (now.pressure - 135) + now.smoker)
            now = self.month_later(rng, now[~is_lost], pill[~is_lost], outcome[~is_lost])
        return pd.concat(rows, ignore_index=True)

    def mean_under(self, rng, now, strategy, horizon):
        n, strokes = len(now), 0
        for elapsed in range(horizon):
            own = np.asarray(self.chosen(rng, now))
            pill = np.broadcast_to(strategy(now, elapsed, own), len(now)).astype(int)
            outcome = np.asarray(self.outcome(rng, now, pill))
            strokes += np.sum(outcome == 1)
            now = self.month_later(rng, now, pill, outcome)
        return outcome.mean() if self.measures_cost else strokes / n


def sustained(pill):
    return lambda now, elapsed, own: pill


def assigned(pill):
    return lambda now, elapsed, own: own if elapsed else pill


def within_two_months(now, elapsed, own):
    return own | now.previous | (elapsed >= 1)


def from_pressure(limit):
    return lambda now, elapsed, own: now.previous | (now.pressure > limit)


@dataclass(frozen=True, eq=False)
class Design:
    world: World
    months: int
    horizon: int
    estimand: str
    trial: dict = field(default_factory=dict)
    strategies: tuple = (sustained(0), sustained(1))

    def table(self, seed, n=4_000):
        rows = self.world.observe(np.random.default_rng(seed), n, self.months)
        if self.world.rival:
            rows["pill"] = np.choose(rows.pill, ["none", "new", "old"])
        return rows[["person", "month", *COVARIATES, "pill", "outcome"]]

    def params(self):
        data = {"id": "person", "period": "month", "treatment": "pill", "outcome": "outcome"}
        data |= {"covariates": COVARIATES, "event": None if self.world.measures_cost else 1}
        if self.world.rival:
            data["arms"] = ["old", "new"]
        estimate = {"horizon": self.horizon}
        return {"estimand": self.estimand, "data": data, "trial": self.trial, "estimate": estimate}

    @cache  # noqa: B019
    def truth(self, n=100_000):
        rng, is_once = np.random.default_rng(10**9), self.trial.get("start") == "first"
        rows = self.world.observe(rng, n, 1 if is_once else self.months - self.horizon + 1)
        target = rows[~rows.ever & ((rows.pill == 1) | (self.estimand == "ATE"))]
        reference, other = (
            self.world.mean_under(rng, target, strategy, self.horizon)
            for strategy in self.strategies
        )
        return other - reference


ONCE = {"start": "first"}
THRESHOLDS = {"late": "previous = 1 or pressure > 155", "early": "previous = 1 or pressure > 140"}
DESIGNS = {
    "per protocol": Design(World(uptake=-2.6), 10, 5, "ATT"),
    "one start": Design(World(uptake=-1.2), 5, 5, "ATE", ONCE),
    "no effect": Design(World(uptake=-2.6, benefit=0, lowering=0), 10, 5, "ATT"),
    "intention to treat": Design(
        World(uptake=-2.6), 10, 6, "ATT", {"follow": "assigned"}, (assigned(0), assigned(1))
    ),
    "competing deaths": Design(World(uptake=-2.4, deaths=True), 8, 5, "ATE"),
    "grace": Design(World(), 5, 5, "ATE", ONCE | {"grace": 1}, (sustained(0), within_two_months)),
    "thresholds": Design(
        World(),
        4,
        4,
        "ATE",
        ONCE | {"strategies": THRESHOLDS},
        (from_pressure(155), from_pressure(140)),
    ),
    "active comparator": Design(World(rival=True), 9, 4, "ATT", {}, (sustained(2), sustained(1))),
    "costs": Design(World(uptake=-2.6, measures_cost=True), 8, 4, "ATT"),
}
HOPELESS = Design(World(always_above=152), 5, 5, "ATE", ONCE)
