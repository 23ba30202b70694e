"""How a question is put to a judge: what it is shown, in which words, and how its answers are collected."""
