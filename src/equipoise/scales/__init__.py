"""The scales on which two arms are compared. Each is one class, with its link and its words."""

from equipoise.scales import differences, ratios
from equipoise.scales.base import Phrases, Scale, Summary

SCALES: dict[str, Scale] = {
    "difference": differences.Difference(),
    "ratio": ratios.RatioOfMeans(),
    "risk_ratio": ratios.RiskRatio(),
    "odds_ratio": ratios.OddsRatio(),
    "hazard_ratio": ratios.HazardRatio(),
    "rmst": differences.RestrictedMeanDifference(),
}
DIFFERENCE = SCALES["difference"]

__all__ = ["DIFFERENCE", "SCALES", "Phrases", "Scale", "Summary"]
