import sys

from benchmarks.leaks import clinical, differential, life_tables, lifetime, one_study

PARTS = {
    "one-study": one_study.main,
    "changes": lifetime.measure_changes,
    "keys": lifetime.measure_keys,
    "life": lifetime.measure_life,
    "crafted": lifetime.measure_crafted,
    "screen": lifetime.measure_screen,
    "counts": lifetime.measure_counts,
    "life-tables": life_tables.main,
    "clinical": clinical.main,
    "audit": differential.measure_audit,
    "private-outcomes": differential.measure_outcomes,
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no part '{min(unknown)}'. Name any of: {', '.join(PARTS)}.")
for part in sys.argv[1:] or PARTS:
    PARTS[part]()
