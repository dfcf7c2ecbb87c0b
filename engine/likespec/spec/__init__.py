"""From a YAML document to a checked, frozen Spec."""
