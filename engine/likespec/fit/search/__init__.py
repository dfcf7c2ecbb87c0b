"""Where to start from, so that the lowest minimum is among those found."""
