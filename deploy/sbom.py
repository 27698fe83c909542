"""Prints a CycloneDX bill of materials. Arguments: the role, and the folder that holds its libraries."""

import json
import sys
from importlib.metadata import Distribution, distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from fedsurv_common.version import VERSION

_LONGEST_LICENCE_NAME = 100  # Some libraries put the licence's whole text in that field.


def package_url(library: Distribution) -> str:
    return f"pkg:pypi/{canonicalize_name(library.name)}@{library.version}"


def licences(library: Distribution) -> list[dict[str, object]]:
    if expression := library.metadata.get("License-Expression"):
        return [{"expression": expression}]
    classifiers = library.metadata.get_all("Classifier", [])
    names = [each.rpartition(" :: ")[2] for each in classifiers if each.startswith("License ::")]
    stated = library.metadata.get("License", "").strip()
    if 0 < len(stated) <= _LONGEST_LICENCE_NAME or not names:
        names = stated.splitlines()[:1]
    return [{"license": {"name": name}} for name in names]


def requirements(library: Distribution) -> set[str]:
    return {
        canonicalize_name(each.name)
        for each in map(Requirement, library.requires or ())
        if each.marker is None or each.marker.evaluate({"extra": ""})
    }


def bill_of_materials(role: str, installed: str) -> dict[str, object]:
    libraries = {canonicalize_name(each.name): each for each in distributions(path=[installed])}
    libraries = {name: libraries[name] for name in sorted(libraries) if name != "fedsurv"}
    product = f"fedsurv-{role}"
    components = [
        {
            "type": "library",
            "bom-ref": name,
            "name": name,
            "version": library.version,
            "purl": package_url(library),
            "licenses": licences(library),
        }
        for name, library in libraries.items()
    ]
    dependencies = [
        {"ref": name, "dependsOn": sorted(requirements(library) & libraries.keys())}
        for name, library in libraries.items()
    ]
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": {"type": "application", "bom-ref": product, "name": product, "version": VERSION}
        },
        "components": components,
        "dependencies": [{"ref": product, "dependsOn": list(libraries)}, *dependencies],
    }


def main(role: str, installed: str) -> None:
    print(json.dumps(bill_of_materials(role, installed), indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
