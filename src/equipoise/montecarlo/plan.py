"""The file of `equipoise study`, and the jobs that it comes to."""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Annotated, Any

from pydantic import Field

from equipoise.errors import InputError
from equipoise.simulate.generators import GENERATORS, planted_truth
from equipoise.spec import limits
from equipoise.spec.fields import Name, Section, Whole
from equipoise.spec.model import Simulate
from equipoise.spec.resolve import resolve, validate

_MOST_CELLS = 1_000
_PER_JOB = 10


class Simulation(Section):
    seed: Whole = Field(42, ge=0, lt=2**32)
    replications: Whole = Field(100, ge=2, le=100_000)
    designs: list[dict[str, Any] | str] = Field(min_length=1)
    sizes: list[Annotated[Whole, Field(ge=10, le=limits.ROWS)]] = Field(min_length=1)
    methods: dict[Name, dict[str, Any] | None] = Field(min_length=1, max_length=100)


@dataclass(frozen=True)
class Job:
    """Some replications of one design at one size. Every method sees the same tables."""

    label: str
    options: dict[str, Any]  # the `simulate` section
    methods: dict[str, dict[str, Any]]  # complete parameters
    seed: int
    replications: tuple[int, ...]


def read_simulation(content: Any) -> Simulation:
    return validate(Simulation, content, list(Simulation.model_fields))


def jobs(simulation: Simulation) -> list[Job]:
    """Every parameter is checked here, before any work."""
    found = []
    for (label, design), size in product(
        _designs(simulation).items(), dict.fromkeys(simulation.sizes)
    ):
        options = validate(Simulate, {**design, "n": size}, list(Simulate.model_fields))
        methods = {
            name: _params(name, given or {}, options) for name, given in simulation.methods.items()
        }
        for first in range(0, simulation.replications, _PER_JOB):
            numbers = tuple(range(first, min(first + _PER_JOB, simulation.replications)))
            found.append(Job(label, options.model_dump(), methods, simulation.seed, numbers))
    return found


def _designs(simulation: Simulation) -> dict[str, dict[str, Any]]:
    """A list as an option's value stands for one design with each of its items."""
    expanded: list[dict[str, Any]] = []
    for entry in simulation.designs:
        given = {"design": entry} if isinstance(entry, str) else entry
        if "n" in given:
            raise InputError("designs: give n under `sizes`.")
        choices = [value if isinstance(value, list) else [value] for value in given.values()]
        cells = (len(expanded) + prod(map(len, choices))) * len(simulation.sizes)
        limits.enforce(cells, _MOST_CELLS, "designs times sizes")
        expanded += [dict(zip(given, values, strict=True)) for values in product(*choices)]
    if not expanded:
        raise InputError("designs: an option's list is empty, so there is nothing to run.")
    full = [
        validate(Simulate, design, list(Simulate.model_fields)).model_dump() for design in expanded
    ]
    varying = [
        key for key in full[0] if key != "design" and len({design[key] for design in full}) > 1
    ]

    def label(design: dict[str, Any]) -> str:
        own = {key: design[key] for key in ("design", *varying)}
        return " ".join(at if isinstance(at, str) else f"{key}={at:g}" for key, at in own.items())

    return {label(design): design for design in full}


def _params(name: str, given: dict[str, Any], options: Simulate) -> dict[str, Any]:
    try:
        design, params = GENERATORS[options.design], {**given, "simulate": options.model_dump()}
        for section, defaults in (("data", design.roles), ("estimate", design.estimate)):
            own = params.get(section) or {}
            params[section] = {**defaults, **own} if isinstance(own, dict) else own
        spec = resolve(params)
        if planted_truth(options.model_dump(), spec) is None:
            raise InputError(
                f"The design {options.design} has no known truth for this outcome and scale."
            )
    except InputError as error:
        raise InputError(f"methods.{name}: {error}") from None
    return spec.model_dump(mode="json")
