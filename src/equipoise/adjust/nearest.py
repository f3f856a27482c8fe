"""Greedy nearest-neighbour matching."""

import numpy as np

from equipoise.adjust.greedy import greedy, with_replacement
from equipoise.adjust.joins import closest_first
from equipoise.adjust.line import Line, Pairs, in_rounds, lay_out, queue, share_ties
from equipoise.adjust.matched import matched_design
from equipoise.adjust.tree import nearest_in_space
from equipoise.core import Cohort, Design, Score, Terms
from equipoise.numerics.arrays import run_starts
from equipoise.spec.model import Match, Spec


def nearest(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    line = lay_out(cohort, terms, score, spec)
    # For the ATE every unit takes its nearest of the other arm.
    sides = [line, line.mirrored()] if spec.estimand == "ATE" else [line]
    found = [_nearest(side, cohort, spec.match) for side in sides]
    choosers, partners = map(np.concatenate, zip(*found, strict=True))
    return matched_design(cohort, line, (choosers, partners), spec)


def _nearest(line: Line, cohort: Cohort, match: Match) -> Pairs:
    if line.plain:
        return nearest_on_line(line, cohort, match)
    turns = queue(line, cohort, match.order)
    return nearest_in_space(line, turns, match.ratio, match.replace, match.order == "closest")


def nearest_on_line(line: Line, cohort: Cohort, match: Match) -> Pairs:
    points = line.value, line.stratum, line.focal, line.unit
    if match.replace:
        partners = np.flatnonzero(~line.focal)
        alike = run_starts(line.stratum[partners], line.value[partners])
        return share_ties(*with_replacement(*points, match.ratio, line.width), partners, alike)
    if match.order == "closest":

        def once(rest: Line) -> Pairs:
            return closest_first(rest.value, rest.stratum, rest.focal, rest.width)

        return in_rounds(line, match.ratio, once)
    return greedy(*points, queue(line, cohort, match.order), match.ratio, line.width)
