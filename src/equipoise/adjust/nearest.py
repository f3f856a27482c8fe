"""Greedy nearest-neighbour matching."""

import numpy as np

from equipoise.adjust.greedy import greedy, with_replacement
from equipoise.adjust.joins import closest_first
from equipoise.adjust.line import Line, Pairs, in_rounds, lay_out, queue, share_ties
from equipoise.adjust.mahalanobis import nearest_in_space
from equipoise.adjust.matched import matched_design
from equipoise.core import Cohort, Design, Score, Terms
from equipoise.numerics.arrays import run_starts
from equipoise.spec.model import Match, Spec


def nearest(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    line, match = lay_out(cohort, terms, score, spec), spec.match
    if line.space is None:
        return matched_design(cohort, line, nearest_on_line(line, cohort, match), spec)
    turns = queue(line, cohort, match.order)
    pairs = nearest_in_space(line, turns, match.ratio, match.replace, match.order == "closest")
    return matched_design(cohort, line, pairs, spec)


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
