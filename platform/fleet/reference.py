"""The API's OpenAPI description, as a page."""

from collections import defaultdict
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from fleet.accounts.access import needs
from fleet.accounts.models import Role
from fleet.api import ROLE_EXTENSION, api
from fleet.pages import site_address


@needs(Role.DRIVER)
@require_safe
def reference(request: HttpRequest) -> HttpResponse:
    schema, topics = api.get_openapi_schema(), defaultdict(list)
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            content = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            body = _resolved(content.get("schema", {}), schema)
            query = [each["name"] for each in operation["parameters"] if each["in"] == "query"]
            facts = {"method": method.upper(), "path": path, "query": query, "body": list(body.get("properties", ()))}
            topics[operation["tags"][0]].append(operation | facts | {"role": operation[ROLE_EXTENSION]})
    return render(request, "reference.html", {"topics": dict(topics), "address": site_address(request)})


def _resolved(part: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    return dict(schema["components"]["schemas"][part["$ref"].rpartition("/")[2]]) if "$ref" in part else part
