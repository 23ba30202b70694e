"""Reading a response, and comparing with its reference whatever can be compared exactly. No model is used here."""
