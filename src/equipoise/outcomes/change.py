"""An outcome less its baseline, whose effect is a difference in differences."""

from equipoise.outcomes.number import Number


class Change(Number):
    description = "a change from its baseline"
    scales = {
        "difference": (
            "Difference in the change from {baseline} to {outcome}",
            "changed {outcome} by",
            " on average, judged by the change from {baseline}",
        )
    }

    def method(self, scale: str) -> str:
        return f"as a difference in differences from {{baseline}}, {super().method(scale)}"
