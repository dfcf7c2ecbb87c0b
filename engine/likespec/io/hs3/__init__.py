"""HS3, the JSON standard for statistical models, as it is specified and as ROOT writes it."""
