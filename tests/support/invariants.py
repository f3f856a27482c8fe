"""What must hold of any design, checked from the public tables alone."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.special import logit


def check_design(result, table):
    units, links, spec, metrics = result.units, result.links, result.findings.spec, result.metrics
    used = spec.used()
    assert len(units) == len(table)
    assert (units.weight >= 0).all()
    assert ((units.weight > 0) == units.excluded.isna()).all(), "kept, or excluded with a reason"
    assert units.set[units.weight == 0].isna().all()
    if spec.data.kind.treated_group is None:
        for arm, own in units.groupby("arm").weight:
            assert_allclose(metrics[f"ess.{arm}"], own.sum() ** 2 / (own**2).sum())
        return
    kept = units[units.weight > 0].astype({"treated": bool})
    for name, arm in (("treated", kept[kept.treated]), ("control", kept[~kept.treated])):
        assert metrics[f"n_{name}_kept"] == len(arm)
        assert_allclose(metrics[f"ess_{name}"], arm.weight.sum() ** 2 / (arm.weight**2).sum())
    if spec.data.weights:
        sampling = table[spec.data.weights].to_numpy()[kept.index]
        kept = kept.assign(weight=kept.weight / sampling) if "match.ratio" in used else kept
    if not spec.matches or spec.method == "radius":
        assert links.empty
        assert units.set.isna().all()
        return
    assert kept.set.notna().all()
    if not used.get("match.replace"):
        assert (kept.groupby("set").treated.nunique() == 2).all(), "a set has one arm only"
    if len(links):
        _check_links(units.set_index("id"), links, table.set_index(units.id), used, metrics)
    if "match.ratio" in used:
        _check_pair_weights(kept.set_index("id"), links, used)
    else:
        _check_set_weights(kept, used["estimand"])
        for column in used["match.exact"]:
            assert (table[column].iloc[kept.index].groupby(kept.set.array).nunique() == 1).all()


def _check_links(units, links, table, used, metrics):
    treated, control = units.loc[links.treated_id], units.loc[links.control_id]
    assert treated.treated.all()
    assert not control.treated.any()
    both_ways = used["estimand"] == "ATE" and used.get("match.replace", False)
    assert links.value_counts(["treated_id", "control_id"]).max() <= 1 + both_ways
    for column, width in used.get("match.within", {}).items():
        ends = (table[column][links[end]].to_numpy() for end in ("treated_id", "control_id"))
        assert np.abs(np.subtract(*ends)).max() <= width + 1e-9
    gap = np.abs(logit(treated.score.to_numpy()) - logit(control.score.to_numpy()))
    assert (gap <= metrics.get("caliper", np.inf) + 1e-8).all(), "a link beyond the caliper"
    if used.get("match.distance", "logit") == "logit":
        assert_allclose(links.distance, gap, atol=1e-6)
    assert_allclose(metrics["total_distance"], links.distance.sum())
    for column in used.get("match.exact", []):
        assert (
            table[column][links.treated_id].to_numpy() == table[column][links.control_id].to_numpy()
        ).all()
    if not used.get("match.replace"):
        assert (treated.set.to_numpy() == control.set.to_numpy()).all()
        sizes = units.groupby("set").treated.agg(["sum", "size"])
        assert len(links) == (sizes["sum"] * (sizes["size"] - sizes["sum"])).sum()
        assert len(links) == (sizes["size"] - 1).sum(), "a set is one unit and its partners"


def _check_pair_weights(kept, links, used):
    focal, partner = links.treated_id, links.control_id
    if used["estimand"] == "ATE":  # each unit stands for itself, and once more in the other arm
        assert_allclose(kept.groupby("treated").weight.sum(), len(kept))
        return
    if used["estimand"] == "ATC":
        focal, partner = partner, focal
    partners = focal.map(focal.value_counts())
    assert partners.max() <= used["match.ratio"], "a set with too many partners"
    assert used["match.replace"] or partner.is_unique, "a partner is reused"
    expected = pd.concat([pd.Series(1.0, focal.unique()), (1 / partners).groupby(partner).sum()])
    assert len(expected) == len(kept)
    assert_allclose(kept.weight[expected.index], expected)


def _check_set_weights(kept, estimand):
    sums = kept.pivot_table("weight", "set", "treated", ["sum", "count"])
    counts = sums["count"]
    target = {"ATT": counts[True], "ATC": counts[False], "ATE": counts.sum(axis=1)}[estimand]
    assert_allclose(sums["sum"][True], target)
    assert_allclose(sums["sum"][False], target)
