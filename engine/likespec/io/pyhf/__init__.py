"""pyhf's workspaces and patchsets."""
