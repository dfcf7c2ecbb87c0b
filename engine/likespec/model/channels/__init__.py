"""The likelihood term of each kind of channel."""
