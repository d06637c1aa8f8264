from pathlib import Path

LONG_FIT = """
from bench import Recommender

class Long(Recommender):
    def expected_seconds(self, split):
        return 7200, 300

    def score(self, requests):
        return requests.candidates.values
"""


def test_the_forecast_leaves_out_what_is_already_fitted(cli, small):
    Path("long.py").write_text(LONG_FIT)
    run = ("run", "--models", "long.py:Long", "--data", small)
    assert "roughly 2 hours" in cli(*run).stderr
    assert "roughly 5 minutes" in cli(*run, "--test-sample", 9).stderr
    assert "roughly" not in cli(*run).stderr
