import sys
import traceback

try:
    {}["cache"]
except KeyError:
    traceback.print_exc()
for step in ("fetch", "sort", "count", "check", "report"):
    print(step, file=sys.stderr)
sys.exit(3)
