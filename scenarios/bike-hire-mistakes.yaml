# Wrong answers that look much like the right ones. Every case fails.
name: bike-hire-mistakes

cases:
  - id: helmets
    prompt: Do you provide helmets?
    response: A helmet is not included free with every bike hire.
    expected:
      type: similarity
      value: A helmet is included free with every bike hire.

  - id: longest-hire
    prompt: How long can I keep a bike, and what if I bring it back late?
    response: |
      Happy to help! Here is how it works:

      | Rule | Details |
      |---|---|
      | Longest hire | **Two weeks** |
      | Late return | **$20** for each extra day |
    expected:
      type: adherence
      value: You can keep a bike for up to 14 days. Late returns cost $12 a day.

  - id: deposit
    prompt: Do I have to leave a deposit?
    response: Each bike hire comes with a free helmet.
    expected:
      type: similarity
      value: A deposit of $50 is required for each hired bike.
