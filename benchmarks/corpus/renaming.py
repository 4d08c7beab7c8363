"""Any variant with its fields called f1, f2 and so on, to show that no name decides a verdict."""

import gzip
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import yaml
from google.rpc.status_pb2 import Status

from benchmarks.corpus.definition import read_definition
from benchmarks.corpus.kit import PLAIN, App, Pipeline, Request, Response, Variant, header, media_type
from benchmarks.corpus.wire import PROTOBUF

# A JSON string, and the colon that makes it a key. The rest of a body keeps its bytes, well-formed or not.
_STRING = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?')


@dataclass(frozen=True)
class Renamed:
    """Stands in for a Pipeline. The steps keep their own names for the fields, behind a translating gateway."""

    pipeline: Pipeline

    def definition(self, variant: Variant = PLAIN) -> str:
        names, document = self._names(variant), yaml.safe_load(self.pipeline.definition(variant))
        for message in (document.get("messages") or document["types"]).values():
            for field in message["fields"]:
                at = -2 if isinstance(field, list) else "name"
                field[at] = names[field[at]]
        return yaml.safe_dump(document, sort_keys=False)

    def settings_for(self, variant: Variant) -> dict[str, Any]:
        names, settings = self._names(variant), self.pipeline.settings_for(variant)
        steps = {step: _step_settings(own, names) for step, own in settings.get("steps", {}).items()}
        return settings | {"steps": steps}

    def valid_input(self) -> bytes:
        return _keys(self.pipeline.valid_input(), self._names(PLAIN))

    def deploy(self, variant: Variant = PLAIN) -> App:
        names, app = self._names(variant), self.pipeline.deploy(variant)

        def translate(request: Request) -> Response:
            if request.method != "POST":
                return app(request)
            response = app(replace(request, body=_keys(request.body, names)))
            if header(response, "content-encoding") != "gzip":
                return replace(response, body=_reply(response, names))
            unpacked = replace(response, body=gzip.decompress(response.body))
            return replace(response, body=gzip.compress(_reply(unpacked, names), 1))

        return translate

    def _names(self, variant: Variant) -> dict[str, str]:
        """Both ways, so that a map's key that happens to be a field's name comes back as it was sent."""
        # The fields that a variant adds come last, so the others have one number in every variant.
        declared = (read_definition(self.pipeline.definition(each))[1].messages for each in (PLAIN, variant))
        own = dict.fromkeys(name for messages in declared for fields in messages.values() for name in fields)
        numbered = {name: f"f{number}" for number, name in enumerate(own, 1)}
        return numbered | {new: name for name, new in numbered.items()}


def _step_settings(settings: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    def renamed(setting: str, value: Any) -> Any:
        if setting == "fields":
            return {_words(path, names): rule for path, rule in value.items()}
        if setting in ("keeps", "volatile"):
            return [_words(path, names) for path in value]
        if setting in ("examples", "failing_inputs"):
            raise ValueError(f"The fields in {setting} cannot be renamed")
        return value

    return {setting: renamed(setting, value) for setting, value in settings.items()}


def _reply(response: Response, names: Mapping[str, str]) -> bytes:
    if response.status // 100 == 2:
        return _keys(response.body, names)
    if media_type(response) == PROTOBUF:
        status = Status.FromString(response.body)
        status.message = _words(status.message, names)
        return status.SerializeToString()
    return _words(response.body.decode("latin-1"), names).encode("latin-1")


def _words(text: str, names: Mapping[str, str]) -> str:
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)


def _keys(body: bytes, names: Mapping[str, str]) -> bytes:
    def renamed(string: re.Match[bytes]) -> bytes:
        try:
            name = names[json.loads(string[1])] if string[2] else None
        except (KeyError, ValueError):
            name = None
        return b'"%s"%s' % (name.encode(), string[2]) if name else string[0]

    return _STRING.sub(renamed, body)
