"""The main analysis and the further ones. What two of them have in common is computed once."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from equipoise.analysis.chain import Chain
from equipoise.core import WHOLE, Refusal
from equipoise.core.estimate import Estimates, Further
from equipoise.core.verdict import BriefVerdict
from equipoise.errors import DesignError, InputError
from equipoise.spec.model import Spec, flatten
from equipoise.spec.resolve import further_specs
from equipoise.study.steps import STEPS

if TYPE_CHECKING:
    from equipoise.tables.table import Table

MAIN = ""
# These artifacts have a part for each analysis: its own, or the name of the one that it shares.
_BY_ANALYSIS = ("cohort", "outcomes", "scores", "designs")


class Batch(Chain):
    """As a Chain it is the main analysis, whose verdict and effect also hold the others'."""

    def __init__(
        self, spec: Spec, given: Mapping[str, Callable[[], Any]], exact: bool = False
    ) -> None:
        opened = {key: cache(load) for key, load in given.items() if key in _BY_ANALYSIS}

        def parts(name: str) -> dict[str, Callable[[], object]]:
            return {key: partial(_part, load, name) for key, load in opened.items()}

        super().__init__(spec, {**given, **parts(MAIN)}, exact)
        self.further = {
            name: Chain(own, parts(name), exact, beside=self)
            for name, own in further_specs(spec).items()
        }

    def artifact(self, name: str) -> object:
        if name not in _BY_ANALYSIS:
            return getattr(self, name)
        parts = {key: getattr(chain, name) for key, chain in {MAIN: self, **self.further}.items()}
        owners = {id(part): key for key, part in reversed(parts.items())}
        return {key: at if owners[id(at)] == key else owners[id(at)] for key, at in parts.items()}

    def _split(self, table: "Table") -> None:
        from equipoise.prepare.split import prepare

        super()._split(table)
        for name, chain, earlier in self._in_turn():
            with _naming(name):
                _, cohort, chain.outcomes = prepare(table, chain.spec)
            chain.cohort = next((at.cohort for at in earlier if _equal(at.cohort, cohort)), cohort)

    def propensity(self) -> None:
        super().propensity()
        self._share("propensity", "cohort", "scores")

    def adjust(self) -> None:
        super().adjust()
        self._share("adjust", "scores", "designs")

    def balance(self) -> None:
        super().balance()
        self._share("balance", "designs", "judged")
        briefs = {
            name: BriefVerdict.of(len(chain.cohort), chain.judged[WHOLE])
            for name, chain in self.further.items()
        }
        self.verdict = self.verdict.model_copy(update={"further": briefs})

    def _estimates(self) -> Estimates:
        further = {name: self._ending(name, chain) for name, chain in self.further.items()}
        return super()._estimates().model_copy(update={"further": further})

    def published(self) -> "Batch":
        """Of an exact batch that has run, what its stages would have written."""
        given = {name: partial(self.artifact, name) for name in ("cohort", "scores", "designs")}
        batch = Batch(self.spec, given)
        batch.run("balance", "balance")
        batch.effect, batch.titles = self._disclosed(), self.titles
        return batch

    def _ending(self, name: str, chain: Chain) -> Further:
        spec, brief = chain.spec, self.verdict.further[name]
        outcome = spec.data.outcome_parts
        ending = Further(outcome=outcome, scale=spec.estimate.scale, estimand=spec.estimand)
        if brief.verdict == "fail":
            return ending.model_copy(
                update={"refusal": Refusal(step="balance", reason=brief.reason)}
            )
        if spec.data.outcome is None:
            return ending
        try:
            with _naming(name):
                found = chain.effects(lambda design: None)
        except DesignError as error:
            return ending.model_copy(
                update={"refusal": Refusal(step="estimate", reason=str(error))}
            )
        assert found.main
        title, [result] = found.main.words.titles[ending.scale], found.results
        figures = {"effects": result.effects, "p_value": result.p_value, "fewest": result.fewest}
        return ending.model_copy(
            update={**figures, "title": title, "warnings": found.main.warnings}
        )

    def _in_turn(self) -> Iterator[tuple[str, Chain, list[Chain]]]:
        earlier: list[Chain] = [self]
        for name, chain in self.further.items():
            yield name, chain, earlier
            earlier.append(chain)

    def _share(self, step: str, reads: str, makes: str) -> None:
        def settings(chain: Chain) -> object:
            return STEPS[step].settings(flatten(chain.spec.model_dump()))

        for name, chain, earlier in self._in_turn():
            alike = (at for at in earlier if getattr(at, reads) is getattr(chain, reads))
            if twin := next((at for at in alike if settings(at) == settings(chain)), None):
                setattr(chain, makes, getattr(twin, makes))
            else:
                with _naming(name):
                    getattr(chain, step)()


def _part(load: Callable[[], Mapping[str, object]], name: str) -> object:
    part = load()[name]
    return load()[part] if isinstance(part, str) else part


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"analyses.{name}: {error}") from None


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return one is not None and other is not None and np.array_equal(one, other, equal_nan=True)
    if isinstance(one, Mapping):
        return list(one) == list(other) and all(_equal(one[key], other[key]) for key in one)
    if is_dataclass(one):
        return _equal(vars(one), vars(other))
    return bool(one == other)
