metrics: [similarity]
mode: embedding
# calibrated similarity: cosine alone at 0.6, chosen for the best balanced accuracy on 2027-01-04
# calibrated similarity: from labelled.csv: 10 right and 10 wrong answers in 20 groups, too few to rely on
# calibrated similarity: held out: balanced accuracy 1.00 (0.80-1.00)
# calibrated similarity: held out: wrong passed 0.0% (0.0-27.8), right failed 0.0% (0.0-27.8)
# calibrated similarity: models: all-MiniLM-L6-v2
thresholds:
  similarity: 0.6
