"""Extra terms such as `age^2` and `age:income`. They are parsed, never evaluated.

    term   = factor (":" factor)*
    factor = name ("^" power)?

A name is a covariate's. In backticks it is taken whole, and a backtick inside is doubled.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from equipoise.errors import InputError, quoted
from equipoise.spec.names import Names

Factor = tuple[str, int]

MAX_FACTORS = 4
MAX_CHARACTERS = 500
_POWER = re.compile(r"(.*)\^\s*([1-9])", re.DOTALL)
_QUOTED = re.compile(r"`((?:[^`]|``)+)`")


def parse_term(text: str, covariates: Sequence[str]) -> tuple[Factor, ...]:
    """Read `text` as a product of powers of covariates. It must have exactly one reading."""
    if len(text) > MAX_CHARACTERS or text.count(":") > 20:
        raise InputError(
            f"propensity.terms: {quoted(text)} is over {MAX_CHARACTERS} characters or 20 colons."
        )
    names = Names(covariates)

    def factors_named(piece: str, power: int) -> list[Factor]:
        in_backticks = _QUOTED.fullmatch(piece.strip())
        name = in_backticks[1].replace("``", "`") if in_backticks else piece
        return [(covariates[position], power) for position in names.find(name)]

    def readings(pieces: list[str], factors_left: int) -> Iterator[tuple[Factor, ...]]:
        """A name may itself hold a colon or a caret, so try each way to join the pieces."""
        if not pieces:
            yield ()
        if not factors_left:
            return
        for end in range(1, len(pieces) + 1):
            piece = ":".join(pieces[:end]).strip()
            first_factors = factors_named(piece, 1)
            if raised := _POWER.fullmatch(piece):
                first_factors += factors_named(raised[1], int(raised[2]))
            for factor in first_factors:
                for later_factors in readings(pieces[end:], factors_left - 1):
                    yield (factor, *later_factors)

    parses = list(islice(readings(text.split(":"), MAX_FACTORS), 2))
    if not parses:
        raise InputError(
            f"propensity.terms: cannot read {quoted(text)}. A term is a product of up to "
            f"{MAX_FACTORS} of data.covariates, each to a power from 1 to 9, as in age^2 or "
            "age:income."
        )
    if len(parses) > 1:
        raise InputError(
            f"propensity.terms: {quoted(text)} can be read in two ways. "
            "Put each covariate's name in backticks, as in `a`:`b`."
        )
    return parses[0]
