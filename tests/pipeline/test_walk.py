"""A short random walk. benchmarks/walk.py takes long ones."""

from tests.support.walk import Walk


def test_what_is_published_is_true_and_no_attempt_is_forgotten(tmp_path):
    walk = Walk(tmp_path, seed=1)
    walk.take_random_steps(rounds=1)
    assert walk.published
    assert walk.refused
    assert walk.count > 2
