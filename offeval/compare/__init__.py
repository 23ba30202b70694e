"""What changed between runs: `offeval compare`, trends, baselines and the gate."""
