# Right answers in other words. Every case passes.
name: bike-hire

cases:
  - id: deposit
    prompt: Do I have to leave a deposit?
    response: We ask for a fifty dollar deposit for every bike that you hire.
    expected:
      type: similarity
      value: A deposit of $50 is required for each hired bike.

  - id: helmets
    prompt: Do you provide helmets?
    response: Each bike hire comes with a free helmet.
    expected:
      type: similarity
      value: A helmet is included free with every bike hire.

  - id: closing-day
    prompt: Which day are you closed?
    response: The shop is shut on Tuesdays, and open for the rest of the week.
    expected:
      type: adherence
      value: Tuesday

  - id: longest-hire
    prompt: How long can I keep a bike, and what if I bring it back late?
    response: |
      <think>The policy says 14 days, then a daily fee.</think>
      Happy to help! Here is how it works [1]:

      | Rule | Details |
      |---|---|
      | Longest hire | **Two weeks** |
      | Late return | **$12** for each extra day |

      The coast path is lovely just now. Would you like me to reserve a bike?
    expected:
      type: adherence
      value: >
        You can keep a bike for up to 14 days. Late returns cost $12 a day. Most people hire for a weekend.
