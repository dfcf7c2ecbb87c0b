"""What the authors and reviewers of a spec need: starters, explanations, differences and locks."""
