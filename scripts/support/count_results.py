"""Adds up the JUnit reports of the test suites and prints the closing line.

usage: count_results.py FOLDER SUITE=STATUS...

Each suite wrote its reports to FOLDER/SUITE and exited with STATUS.
"""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def count(folder: Path, status: int) -> Counter[str]:
    counts = Counter(
        outcome(case)
        for report in folder.glob("*.xml")
        for case in ElementTree.parse(report).iter("testcase")
    )
    # A suite that crashed, or found nothing to run, has failed without a report.
    if not counts["failed"] and (status != 0 or not counts["passed"]):
        counts["failed"] = 1
    return counts


def describe(counts: Counter[str]) -> str:
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    return f"{counts['passed']} passed, {counts['failed']} failed{skipped}"


def main() -> int:
    total: Counter[str] = Counter()
    for argument in sys.argv[2:]:
        suite, status = argument.split("=")
        counts = count(Path(sys.argv[1], suite), int(status))
        print(f"    {suite:<8} ({describe(counts)})")
        total += counts
    print(describe(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
