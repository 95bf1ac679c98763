"""The oracle, under the name by which the tests know it."""

from lanes.training.oracle import lane_entropy, score_plainly, train_plainly

__all__ = ["lane_entropy", "score_plainly", "train_plainly"]
