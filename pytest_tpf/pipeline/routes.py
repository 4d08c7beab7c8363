"""Where TPF's generated REST resources serve a step."""

import re

from pytest_tpf.contract.shapes import Shape, slug


def rest_routes(name: str, shape: Shape, input_class: str, output_class: str) -> tuple[str, str]:
    """The RESOURCEFUL and the LEGACY path of the step that pipeline.yaml calls `name`."""
    resource = input_class if shape.streams_out else output_class
    # The service is named after the step, whatever its class is called.
    words = re.findall("[A-Za-z0-9]+", name.removeprefix("Process "))
    service = "".join(word.capitalize() for word in ["Process", *words]).removesuffix("Reactive")
    return f"/api/v1/{_kebab(resource)}/", f"/api/v1/{_kebab(service)}/process"


def _kebab(name: str) -> str:
    return slug(re.sub("[^A-Za-z0-9]", " ", name))
