"""Every address of the site and of both APIs."""

import re
from dataclasses import dataclass

from django.urls import URLResolver, get_resolver


@dataclass(frozen=True)
class Door:
    name: str
    """A page's name, or an operation's method and route."""
    route: str
    methods: tuple[str, ...]

    @property
    def parameters(self):
        return re.findall(r"<(?:\w+:)?(\w+)>", self.route)

    def path(self, values):
        return "/" + re.sub(r"<(?:\w+:)?(\w+)>", lambda found: str(values[found[1]]), self.route)


def doors(resolver=None, prefix="", namespace=""):
    for entry in (resolver or get_resolver()).url_patterns:
        route = prefix + str(entry.pattern)
        if isinstance(entry, URLResolver):
            yield from doors(entry, route, f"{entry.namespace}:" if entry.namespace else namespace)
        elif operations := _operations(entry.callback):
            plain = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route).removeprefix("api/").removeprefix("v1/")
            yield from (Door(f"{method} {plain}", route, (method,)) for each in operations for method in each.methods)
        else:
            yield Door(f"{namespace}{entry.name}", route, ("GET", "POST"))


def _operations(view):
    """django-ninja serves all the methods of a path through one closure."""
    held = (cell.cell_contents for cell in getattr(getattr(view, "__wrapped__", view), "__closure__", None) or ())
    return next((each.operations for each in held if hasattr(each, "operations")), ())
