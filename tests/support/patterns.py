"""Tables in which one pattern drives both the treatment and the outcome. The effect is 1."""

import numpy as np
import pandas as pd

SCORES = ["grip", "gait", "recall", "speech", "sight"]
DIAGNOSES = [f"diagnosis_{number}" for number in range(12)]


def _threshold(rng, n):
    age = rng.integers(30, 91, n)
    return {"age": age}, age >= 70


def _weekend(rng, n):
    day = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D")
    return {"admitted": day}, day.day_of_week >= 5


def _night(rng, n):
    time = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(0, 3_000_000, n), "min")
    return {"arrived": time}, (time.hour >= 22) | (time.hour < 6)


def _ratio(rng, n):
    income = rng.lognormal(10, 0.8, n).round(2)
    debt = (income * rng.lognormal(-1, 0.25, n)).round(2)
    return {"debt": debt, "income": income}, debt / income >= 0.4


def _conjunction(rng, n):
    flags = {name: rng.random(n) < 0.5 for name in ("smokes", "drinks", "alone")}
    return flags, flags["smokes"] & flags["drinks"] & ~flags["alone"]


def _count(rng, n):
    flags = rng.random((len(DIAGNOSES), n)) < 0.15
    return dict(zip(DIAGNOSES, flags, strict=True)), flags.sum(axis=0) >= 3


def _places(rng, n):
    east, north = rng.random((2, n))
    return {"east": east, "north": north}, np.sin(14 * east) * np.sin(11 * north)


def _ward_by_year(rng, n):
    ward, year = rng.integers(0, 14, n), rng.integers(2010, 2018, n)
    columns = {"ward": [f"ward {number}" for number in ward], "year": year}
    return columns, 0.5 * rng.normal(size=(14, 8))[ward, year - 2010]


def _highest(rng, n):
    scores = rng.integers(0, 101, (len(SCORES), n))
    return dict(zip(SCORES, scores, strict=True)), scores.max(axis=0) >= 92


def _round_amount(rng, n):
    gift = rng.integers(50, 3000, n)
    gift = np.where(rng.random(n) < 0.3, gift.round(-2), gift)
    return {"gift": gift}, gift % 100 == 0


def _standing(rng, n):
    columns, _ = _own_threshold(rng, n)
    sales = pd.Series(columns["sales"])
    return columns, sales - sales.groupby(columns["shop"]).transform("mean") > 2


def _own_threshold(rng, n):
    """Each shop has a threshold that no column gives, and its mean only approximates."""
    shop = rng.integers(0, 40, n)
    lead = rng.normal(0, 5, n)
    sales = rng.normal(100, 20, 40)[shop] + lead
    return {"sales": sales, "shop": [f"shop {number}" for number in shop]}, lead > 2


def _busy_day(rng, n):
    rate = rng.gamma(4, 1, 200)
    day = rng.choice(200, n, p=rate / rate.sum())
    count = np.bincount(day)[day]
    return {"ordered": pd.Timestamp("2022-01-01") + pd.to_timedelta(day, "D")}, count > n / 150


def _cheapest(rng, n):
    prices = rng.lognormal(3, 0.5, n) * rng.lognormal(0, 0.1, (4, n))
    columns = dict(zip(["own", "north", "south", "west"], prices.round(2), strict=True))
    return columns, prices[0] < prices[1:].min(axis=0)


def _anniversary(rng, n):
    months = rng.integers(0, 120, n)
    return {"months": months}, months % 12 < 3


def _nothing(rng, n):
    return {"age": rng.integers(30, 91, n), "weight": rng.normal(80, 12, n)}, np.zeros(n)


# Each pattern's generator, and words that its name in the report must have.
PATTERNS = {
    "threshold": (_threshold, "age 70 or over"),
    "weekend": (_weekend, "admitted on Saturday or Sunday"),
    "night": (_night, "arrived from 06:00 to 22:00"),
    "ratio": (_ratio, "debt"),
    "conjunction": (_conjunction, "alone is "),
    "count": (_count, "the count of (diagnosis_0, "),
    "places": (_places, " by "),
    "ward_by_year": (_ward_by_year, "ward by year"),
    "highest": (_highest, "the highest of ("),
    "cheapest": (_cheapest, "own − the lowest of ("),
    "anniversary": (_anniversary, "months modulo 12 is 3 or over"),
    "round_amount": (_round_amount, "gift in multiples of 100"),
    "standing": (_standing, " within shop"),
    "own_threshold": (_own_threshold, " within shop"),
    "busy_day": (_busy_day, "the number of units on the day of ordered"),
}


def confounded(name, seed=0, n=4000, strength=1.6):
    """Return a table, with the pattern as `hidden`, and parameters that do not name that column."""
    rng = np.random.default_rng(seed)
    columns, hidden = (PATTERNS[name][0] if name else _nothing)(rng, n)
    table = pd.DataFrame(columns).assign(x=rng.normal(size=n), noise=rng.normal(size=n))
    data = {"treatment": "treated", "outcome": "y", "covariates": list(table)}
    table["hidden"] = np.asarray(hidden, dtype=float)
    table["treated"] = 1 * (rng.logistic(size=n) < strength * table.hidden + 0.4 * table.x - 1)
    table["y"] = table.treated + 1.5 * table.hidden + table.x + rng.normal(size=n)
    return table, {"method": "flexible", "data": data}
