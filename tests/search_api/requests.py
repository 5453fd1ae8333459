"""Valid requests for every operation, made from the OpenAPI schema."""

from tests.feed import dicom

QUERY = "pleural effusion"
ALIASES = {"like": "study_id", "real_id": "accession"}


class Requests:
    """Fills in a schema. A field that is named like an id gets that id of the study in question."""

    def __init__(self, document, ids):
        self._document, self._ids = document, ids

    def resolved(self, schema):
        if "$ref" in schema:
            return self._document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        return self.resolved(schema["anyOf"][0]) if "anyOf" in schema else schema

    def _id(self, name):
        return next((value for key, value in self._ids.items() if key in ALIASES.get(name, name)), None)

    def values(self, name, schema):
        """The least that is valid; and for an object, that with each optional field that could lead to the study."""
        schema = self.resolved(schema)
        if fields := schema.get("properties"):
            least = {key: self.values(key, fields[key])[0] for key in schema.get("required", ())}
            leading = [key for key in fields if key in least or self._id(key) or key in ("text", "filters")]
            variants = (least | {key: value} for key in leading for value in self.values(key, fields[key]))
            return [least, *(variant for variant in variants if variant != least)]
        if schema.get("type") == "array":
            return [[value] for value in self.values(name, schema["items"])]
        by_type = {"integer": max(int(schema.get("minimum", 1)), 1), "number": 1, "boolean": True, "object": {}}
        given = schema.get("enum") or schema.get("examples") or [by_type.get(schema.get("type"), "walk")]
        return [self._id(name) or (QUERY if name == "text" else given[0])]

    def _bodies(self, operation):
        content = operation.get("requestBody", {}).get("content", {})
        if "application/json" in content:
            return [{"json": value} for value in self.values("", content["application/json"].get("schema", {}))]
        if "multipart/form-data" in content:
            fields = self.values("", content["multipart/form-data"]["schema"])[0]
            return [{"files": {"file": dicom()}, "data": {key: fields[key] for key in fields.keys() - {"file"}}}]
        return [{"content": b"{}", "headers": {"Content-Type": kind}} for kind in content] or [{}]

    def of(self, path, operation, made):
        """`made` has the id that an earlier POST to each path gave, such as that of the caller's own collection."""
        parameters = {"path": {}, "query": {}, "header": {}, "cookie": {}}
        for each in operation.get("parameters", ()):
            name = each["name"]
            if each.get("required") or self._id(name):
                own = made.get(path.partition(f"/{{{name}}}")[0]) if each["in"] == "path" else None
                parameters[each["in"]][name] = own or self.values(name, each["schema"])[0]
        url = path.format_map(parameters["path"])
        return [{"url": url, "params": parameters["query"], **body} for body in self._bodies(operation)]
