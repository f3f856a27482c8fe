"""One job of a simulation, on whichever worker."""

import zlib
from functools import partial
from typing import Any

from equipoise.analysis.chain import Chain
from equipoise.errors import EquipoiseError, ResourceError
from equipoise.montecarlo.plan import Job
from equipoise.simulate.generators import GENERATORS, draw
from equipoise.spec.model import RATIOS, Simulate, Spec
from equipoise.spec.resolve import resolve, with_changes

_KEPT = ("estimate", "se", "ci_low", "ci_high")
_DIFFERENCES = ("modifier.", "negative_control.")


def replicate(job: Job) -> list[dict[str, Any]]:
    """A row for each replication and method. Withheld estimates are computed, and marked."""
    options = Simulate.model_validate(job.options)
    specs = {
        name: resolve(with_changes(params, {"balance.override": "a simulation"}))
        for name, params in job.methods.items()
    }
    # A table depends on what it is, not on its place in the file or on who draws it.
    cell = zlib.crc32(options.model_dump_json(exclude_defaults=True).encode())
    rows = []
    for number in job.replications:
        table, prepared = draw(options, [job.seed, cell, number]), {}
        for name, spec in specs.items():
            reading = (
                spec.seed,
                spec.method,
                spec.data.model_dump_json(),
                repr(spec.cohort),
                tuple(spec.roles()),
            )
            try:
                chain = Chain(spec, {"source": partial(table.copy, deep=False)}, exact=True)
                if reading not in prepared:
                    prepared[reading] = chain.run("prepare", "prepare")
                chain.cohort, chain.outcomes = prepared[reading].cohort, prepared[reading].outcomes
                metrics, refusal = chain.run("propensity", "estimate").findings.metrics(), None
            except ResourceError:
                raise
            except EquipoiseError as error:
                metrics, refusal = {}, str(error)
            for prefix, truth in _targets(options, spec, metrics).items():
                passed = metrics.get("verdict") == metrics.get(f"{prefix}verdict", "pass") == "pass"
                row = {
                    "design": job.label,
                    "n": options.n,
                    "method": f"{name} {prefix}".strip(" ."),
                }
                row |= {"replication": number, **{key: metrics.get(prefix + key) for key in _KEPT}}
                row |= {"truth": truth, "withheld": not passed, "refusal": refusal}
                ratio = spec.estimate.scale in RATIOS and not prefix.startswith(_DIFFERENCES)
                rows.append(row | {"ratio": ratio})
    return rows


def _targets(options: Simulate, spec: Spec, metrics: dict[str, Any]) -> dict[str, float | None]:
    """The truths to judge by, under the prefix of their metrics; the main effect has none."""
    asked = [
        *(f"subgroup.{name}." for name in spec.estimate.subgroups),
        *["contrast."] * bool(spec.data.arms),
        *(f"dose.{dose:.12g}." for dose in spec.estimate.doses or ()),
        *(f"modifier.{name}" for name in spec.estimate.modifiers),
        *(f"negative_control.{name}." for name in spec.data.negative_controls),
    ]
    known = {f"{name}.": truth for name, truth in GENERATORS[options.design].secondary.items()}
    return ({} if spec.data.arms else {"": metrics.get("truth")}) | {
        name: truth for name, truth in known.items() if name.startswith(tuple(asked))
    }
