"""Build HTML as a tree, so that whatever users have named or written stays text."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

Child = Element | str


def tag(name: str, /, *children: Child, **attributes: object) -> Element:
    """Return an element. In an attribute's name, `_` stands for `-`, and a last one is dropped, as in `class_`."""
    element = Element(name, {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()})
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def table(headings: Sequence[str], rows: Iterable[Sequence[Child]], kind: str = "") -> Element:
    """Return a table that scrolls sideways where it is too wide. `kind` is its class."""
    head = tag("thead", tag("tr", *(tag("th", each) for each in headings)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body, class_=kind), class_="wide")
