"""Table 1 and Table 2: models compared on the same cases, by metrics and by people."""
