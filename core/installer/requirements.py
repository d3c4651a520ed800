"""Read `requirements.txt` as groups of packages, for a machine on which they cannot all be installed."""

import re
from typing import NamedTuple


class Group(NamedTuple):
    """A group is a paragraph of `requirements.txt`."""

    feature: str
    """What is missing without the group. It is empty if Reins cannot do without it."""
    choices: "list[str]"
    """The group's lines with the tested versions, and then with each older version that may replace one."""


def read_groups(text: str) -> "list[Group]":
    """Return the paragraphs that name a package. The file's head describes their format."""
    groups = []
    for paragraph in re.split(r"\n\s*\n", text):
        heading = re.match(r"# Optional: (.+)", paragraph)
        lines = "".join(line + "\n" for line in paragraph.splitlines() if not line.startswith(("#", "-")))
        choices = [lines]
        for pin, older in re.findall(r"^(\S+==\S+) +# or (.+)", lines, re.MULTILINE):
            choices += [lines.replace(pin, pin.split("==")[0] + "==" + each) for each in older.split(", ")]
        if lines:
            groups.append(Group(heading.group(1) if heading else "", choices))
    return groups
