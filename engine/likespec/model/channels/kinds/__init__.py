"""The kinds of channel, each with all that the likelihood, the reviews, the figures and the exports need of it."""
