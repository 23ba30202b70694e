"""What is learnt from results and labels after scoring: comparisons, calibration, patterns and audits."""
