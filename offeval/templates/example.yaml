# yaml-language-server: $schema=../scenario.schema.json
name: example

cases:
  - id: opening-hours
    prompt: When is the library open on Saturdays?
    # A recorded response. Without one, offeval asks the model that --provider and --model name.
    response: On Saturdays you can visit the library from 10 am until 4 pm.
    expected:
      type: adherence # does the response earn full credit, with this as the answer key?
      value: The library is open from 10 am to 4 pm on Saturdays.

  - id: lost-card
    prompt: I lost my library card. What does a new one cost?
    response: Sorry to hear that! A replacement card costs $3.
    expected:
      type: combined
      operator: and
      expectations:
        - type: adherence
          value: A replacement card costs $3.
        - type: not_contains
          values: [free of charge]
