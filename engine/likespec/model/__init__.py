"""From a Spec to one likelihood with exact derivatives."""
