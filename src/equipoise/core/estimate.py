"""What the `estimate` step hands on."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any, Literal, Self

from equipoise.core.analyses import Analysis, Refusal
from equipoise.core.document import Document, Metrics
from equipoise.core.treatment import arm_metric, contrast_metric


class Effect(Document):
    """On a ratio scale, `se` is that of the logarithm."""

    estimate: float
    se: float
    ci_low: float
    ci_high: float
    p_value: float

    def metrics(self, key: str) -> Metrics:
        return {f"{key}.{name}": value for name, value in self}

    def times(self, count: float) -> "Effect":
        scaled = {name: value * count for name, value in self if name != "p_value"}
        return self.model_copy(update=scaled)


class EValue(Document):
    point: float
    limit: float  # for the end of the interval nearer to no effect
    basis: str


class Rosenbaum(Document):
    gamma: float  # the hidden bias at which the upper bound on p reaches 0.05
    bounds: list[tuple[float, float]]  # gamma, and that upper bound


class Robustness(Document):
    value: float
    limit: float
    benchmark: str  # the strongest measured covariate
    r2_treatment: float
    r2_outcome: float
    bias: float  # that a confounder as strong could cause in `difference`
    difference: float


class Curves(Document):
    """For each arm, the share without the event, and the kept units still followed at each tick."""

    times: list[float]
    survival: dict[str, list[float]]
    se: dict[str, list[float]]
    ticks: list[float]
    at_risk: dict[str, list[int]]
    competing: bool = False  # then `survival` is one minus the cumulative incidence


class DoseCurve(Document):
    """The target's mean outcome if all took a dose."""

    reported: list[tuple[float, Effect]]
    drawn: list[tuple[float, Effect | None]]  # None where the data do not support it


class Words(Document):
    """How the kind of outcome speaks of its effect. A column stands as its role: {outcome}."""

    titles: dict[str, str]  # by scale, as in "Risk ratio for death"
    change: tuple[str, str]  # before and after the figure: "multiplied the risk of death by"
    method: str  # ends "The effect was estimated"


class Details(Document):
    """What the kind of outcome adds to a contrast."""

    e_value: EValue | None = None
    rosenbaum: Rosenbaum | None = None
    robustness: Robustness | None = None
    summaries: dict[str, Effect] = {}  # of the curves, by scale
    proportional_hazards_p: float | None = None
    dose_curve: DoseCurve | None = None
    notes: list[str] = []


class Counts(Document):
    """Of an arm's kept units with a known outcome, unweighted."""

    units: int
    events: int | None  # None where too few have or lack it to say
    person_time: float | None = None


class Slope(Document):
    term: str
    column: str
    level: str | None  # of a category, which is then set against `reference`
    reference: str | None
    effect: Effect
    fewest: int  # the outcomes behind it in the smaller arm


class Segment(Document):
    """The part of the target with one level or range of a modifier."""

    column: str
    label: str
    at: float | None  # its mean of a numeric modifier
    units: int
    effect: Effect
    fewest: int


class Heterogeneity(Document):
    scale: str
    slopes: list[Slope]
    segments: list[Segment]
    centres: dict[str, float]  # the target's mean of each numeric modifier
    average: float  # the effect there
    p_value: float | None


class Calibration(Document):
    """The negative controls' errors as a normal distribution: of logarithms, for a ratio."""

    controls: dict[str, Effect]  # on the effect's own scale
    mean: float
    sd: float
    systematic_error: float  # the mean absolute error under it
    effect: Effect


class Contrast(Document):
    """One arm against another, or the slope of a dose."""

    effect: Effect
    naive: Effect
    details: Details
    difference: Effect | None = None  # where the effect is a ratio
    total: Effect | None = None

    def metrics(self) -> dict[str, float | None]:
        more, metrics = self.details, self.effect.model_dump()
        metrics |= {
            "naive": self.naive.estimate,
            "e_value": more.e_value and more.e_value.point,
            "e_value_ci": more.e_value and more.e_value.limit,
            "rosenbaum_gamma": more.rosenbaum and more.rosenbaum.gamma,
            "robustness_value": more.robustness and more.robustness.value,
            "proportional_hazards_p": more.proportional_hazards_p,
        }
        effects = {"difference": self.difference, "total": self.total}
        effects |= {f"survival.{scale}": effect for scale, effect in more.summaries.items()}
        if more.dose_curve:
            effects |= {f"dose.{dose:.12g}": mean for dose, mean in more.dose_curve.reported}
        for key, effect in effects.items():
            metrics |= effect.metrics(key) if effect else {}
        return metrics


class Estimate(Document):
    """The main analysis in full."""

    contrasts: dict[str, Contrast]  # by the names of `Treatment.contrasts`
    means: dict[str, float]  # of the target, under each arm's treatment
    words: Words
    population: float  # what a total is summed over
    counts: dict[str, Counts]
    curves: Curves | None
    heterogeneity: Heterogeneity | None = None
    calibration: Calibration | None = None
    unobserved: int  # kept units that lack the outcome
    imputations: int
    warnings: list[str]

    @property
    def only(self) -> Contrast | None:
        """The contrast, if there is just one."""
        return next(iter(self.contrasts.values())) if len(self.contrasts) == 1 else None

    def metrics(self) -> dict[str, float | str | None]:
        metrics: dict[str, float | str | None] = {**self.only.metrics()} if self.only else {}
        for name, contrast in self.contrasts.items():
            metrics |= {
                f"contrast.{name}.{key}": at for key, at in contrast.metrics().items() if name
            }
        metrics |= {arm_metric("mean", arm): mean for arm, mean in self.means.items()}
        for arm, counts in self.counts.items():
            metrics |= {
                arm_metric(key, arm): getattr(counts, key) for key in ("events", "person_time")
            }
        if varied := self.heterogeneity:
            for slope in varied.slopes:
                metrics |= slope.effect.metrics(f"modifier.{slope.term}")
            metrics["heterogeneity_p"] = varied.p_value
        if fitted := self.calibration:
            metrics |= fitted.effect.metrics("calibrated")
            metrics["calibration.controls"] = len(fitted.controls)
            for key in ("mean", "sd", "systematic_error"):
                metrics[f"calibration.{key}"] = getattr(fitted, key)
        return metrics


class Ending(Document):
    """An analysis's effects by contrast, or why there are none."""

    effects: dict[str, Effect] = {}
    p_value: float | None = None  # that no arm differs from any other
    refusal: Refusal | None = None
    fewest: int = 0  # the outcomes behind the smallest arm's mean

    def metrics(self, key: str) -> Metrics:
        metrics: Metrics = {}
        for name, effect in self.effects.items():
            metrics |= effect.metrics(contrast_metric(key, name))
            if name and self.p_value is not None:
                metrics[f"{key}.any_difference_p"] = self.p_value
        return metrics

    def refused(self, refusal: Refusal) -> Self:
        return self.model_copy(
            update={"effects": {}, "p_value": None, "refusal": refusal, "fewest": 0}
        )


class Result(Ending):
    analysis: Analysis


class Further(Ending):
    """One of `analyses`. With neither an effect nor a refusal, it has no outcome."""

    outcome: list[object]  # as `Data.outcome_parts`
    scale: str
    estimand: str
    title: str = ""
    warnings: list[str] = []

    @property
    def status(self) -> str:
        return "released" if self.effects else "withheld" if self.refusal else "design"


# The normal quantiles of a two-sided test at 5% and of 80% power, added.
_DETECTED = 2.8016
# The probability that negative controls without bias raise the alarm, all of them together.
_FALSE_ALARM = 0.01


def chance_variance(design: Mapping[str, Any]) -> float:
    """Of the least precise contrast, in variances of an outcome; for a dose, per SD of it."""
    if "ess" in design:
        return 1 / design["ess"]
    sizes = sorted(size for key, size in design.items() if key.startswith(("ess_", "ess.")))
    return 1 / sizes[0] + 1 / sizes[1]


class Estimates(Document):
    """Of an analysis that is withheld, this holds nothing computed from the outcomes."""

    format: Literal[2] = 2
    estimand: str
    main: Estimate | None = None
    truth: float | None = None  # of the main effect, if the table was simulated
    results: list[Result] = []
    interactions: dict[str, dict[str, float]] = {}  # p-values, by subgroup column and contrast
    further: dict[str, Further] = {}
    p_holm: dict[str, float] = {}
    detectable: float | None = None  # in SDs of an outcome, for a design without one

    @classmethod
    def of_design(cls, estimand: str, design: Mapping[str, float]) -> "Estimates":
        return cls(estimand=estimand, detectable=_DETECTED * chance_variance(design) ** 0.5)

    @property
    def opened(self) -> bool:
        """Whether anything here comes from an outcome."""
        return bool(self.main) or any(own.effects for own in self.further.values())

    def holm(self, outcome: list[object]) -> dict[str, float]:
        """Across the first analysis of each outcome; "" is the main one, of this `outcome`.

        One that is withheld still counts, since it was planned.
        """

        def key(parts: list[object]) -> str:
            return repr(parts[:3]).casefold()  # its change from a baseline is the same outcome

        first = {key(outcome): ("", self.p_value)} if outcome[0] else {}
        for name, own in self.further.items():
            if own.outcome[0]:
                first.setdefault(key(own.outcome), (name, own.p_value))
        tests = sorted((p, name) for name, p in first.values() if p is not None)
        scaled = (min(1.0, (len(first) - rank) * p) for rank, (p, _) in enumerate(tests))
        adjusted = zip((name for _, name in tests), accumulate(scaled, max), strict=True)
        return dict(adjusted) if len(first) > 1 else {}

    @property
    def p_value(self) -> float | None:
        return next((result.p_value for result in self.of("main")), None)

    def of(self, role: str) -> list[Result]:
        return [result for result in self.results if result.analysis.role == role]

    def biased_controls(self) -> list[str]:
        controls = self.of("negative_control")
        return [
            control.analysis.outcome
            for control in controls
            if control.p_value is not None and control.p_value < _FALSE_ALARM / len(controls)
        ]

    def metrics(self) -> Metrics:
        metrics = self._main_metrics()
        for name, own in self.further.items():
            metrics |= own.metrics(f"analysis.{name}")
            metrics[f"analysis.{name}.status"] = own.status
        holm = {
            f"analysis.{name}.p_holm" if name else "p_holm": p for name, p in self.p_holm.items()
        }
        return {**metrics, **holm}

    def _main_metrics(self) -> Metrics:
        main = self.main
        if self.detectable:
            return {
                "status": "design",
                "estimand": self.estimand,
                "detectable_effect": self.detectable,
            }
        if not main:
            return {"status": "withheld", "estimand": self.estimand}
        controls, parts = self.of("negative_control"), self.of("subgroup")
        metrics = {"status": "released", "estimand": self.estimand, **main.metrics()}
        if main.only:
            found = main.only.effect.estimate
            metrics |= {self.estimand.lower(): found, "truth": self.truth}
            metrics["error"] = None if self.truth is None else found - self.truth
        if "" not in main.contrasts:
            metrics["any_difference_p"] = self.p_value
        for result in (*controls, *parts):
            metrics |= result.metrics(result.analysis.key)
        for part in parts:
            metrics[f"{part.analysis.key}.status"] = "released" if part.effects else "withheld"
        for column, tests in self.interactions.items():
            metrics |= {
                contrast_metric(f"interaction_p.{column}", at): p for at, p in tests.items()
            }
        metrics["residual_bias"] = int(bool(self.biased_controls())) if controls else None
        return {key: value for key, value in metrics.items() if value is not None}
