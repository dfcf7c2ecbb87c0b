"""The kinds of modifier, each with all that the likelihood, the reviews and the exports need of it."""
