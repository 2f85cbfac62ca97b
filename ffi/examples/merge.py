"""Repoints one plug through libplugwire. Run: python3 merge.py PATH/TO/libplugwire.so"""

import ctypes
import json
import sys
from typing import Any


def call(library: ctypes.CDLL, name: str, request: dict[str, Any]) -> Any:
    # Not c_char_p: ctypes would copy the string and lose the pointer to free.
    pointer = ctypes.c_void_p()
    body = json.dumps({"version": 1, **request}).encode()
    status = library[f"plugwire_{name}"](body, ctypes.byref(pointer))
    try:
        reply = json.loads(ctypes.string_at(pointer))
    finally:
        library.plugwire_free(pointer)
    if status != 0:
        raise ValueError([found["summary"] for found in reply["diagnostics"]])
    return reply["result"]


def main() -> None:
    request = {
        "stored": {"integrations": [{"plug": "db", "provider": "old"}]},
        "tokens": {"integrations": ["db=new"]},
    }
    for line in call(ctypes.CDLL(sys.argv[1]), "merge", request)["report"]:
        print(line["key"], line["outcome"], line.get("old", ""))


if __name__ == "__main__":
    main()
