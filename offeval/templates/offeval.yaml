# offeval's settings. A flag overrides each of them; `offeval schema settings` lists them all.

# Pinned, so that installing a better judge does not change your verdicts until you choose it.
judge: JUDGE

# thresholds:
#   similarity: 0.75
#   adherence: 0.5
# votes: 3

# To test your own application, name it here and remove the recorded responses:
# function: my_app:answer
