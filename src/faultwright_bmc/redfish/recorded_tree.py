"""Read a recorded Redfish tree: a folder for each resource, with its JSON in `index.json`."""

import json
from pathlib import Path

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.source import ROOT, Document, Tree

_INDEX = "index.json"


def read_mockup(folder: Path) -> Tree:
    """The folder may be the service root, or hold it as `redfish/v1` or `v1`."""
    roots = (folder / "redfish" / "v1", folder / "v1", folder)
    if (root := next((each for each in roots if (each / "Chassis" / _INDEX).is_file()), None)) is None:
        if (folder / "incomplete" / "redfish").is_dir():
            raise Refusal(
                f"{folder.name!r} holds a recording that lacks parts. Record again or, if you can do "
                f"without them, name {folder.name}/incomplete"
            )
        raise Refusal(
            f"{folder.name!r} is not a mockup: it has no Chassis/{_INDEX}, here or under redfish/v1"
        )
    return Tree(
        {
            "/".join([ROOT, *file.parent.relative_to(root).parts]): _document(file, folder)
            for file in sorted(root.rglob(_INDEX))
            if file.is_file()
        }
    )


def _document(file: Path, folder: Path) -> Document:
    shown = file.relative_to(folder.parent)
    try:
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise Refusal(f"{shown}: cannot be read: {error.strerror}") from error
    except json.JSONDecodeError as error:
        raise Refusal(f"{shown}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}") from error
    except UnicodeDecodeError as error:
        raise Refusal(f"{shown}: is not UTF-8. Save the file as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise Refusal(
            f"{shown}: not usable JSON: it is nested too deeply, or a number is too long"
        ) from error
    if not isinstance(document, dict):
        raise Refusal(f"{shown}: a Redfish resource is a JSON object")
    return document
