"""How large a spec may be. Each limit is well above real use, and keeps a runaway input from exhausting the machine."""

MAX_SPEC_BYTES = 8 * 2**20
MAX_NESTING = 50  # mappings and lists inside each other
MAX_ALIASED_VALUES = 200_000  # that the aliases of one file stand for
MAX_LOOP_VALUES = 1_000_000  # that the loops of one file generate
MAX_LOOP_ROWS = 100_000  # of one `for`, before its `where`
MAX_LIST_ITEMS = 500_000  # written out in YAML
MAX_MAPPING_KEYS = 100_000  # written out in YAML
MAX_PARAMETER_ENTRIES = 100_000  # each entry of a vector counts, and so do the simulation factors
MAX_SWEEP_POINTS = 100_000
MAX_INCLUDE_DEPTH = 20
