"""An argument that several calls share is explained once, and `help()` shows that text under each of them."""

import inspect
import re
from collections.abc import Callable
from typing import TypeVar

Documented = TypeVar("Documented", bound=Callable[..., object])

# An entry under "Args:", with its continuation lines.
_ENTRY = re.compile(r"^    (\w+): .*(?:\n        .*)*", re.MULTILINE)
_REFERENCE = re.compile(r"^    ([\w, ]+): As for `[\w.]+`\.$", re.MULTILINE)


def arguments_as_for(*sources: Callable[..., object]) -> Callable[[Documented], Documented]:
    """Replace each docstring line such as "a, b: As for `source`." by the source's own entries for a and b.

    An editor reads the file, so it shows the line as it is written.
    """
    entries = {entry[1]: entry[0] for source in sources for entry in _ENTRY.finditer(inspect.getdoc(source) or "")}

    def expand(call: Documented) -> Documented:
        call.__doc__ = _REFERENCE.sub(
            lambda line: "\n".join(entries[name] for name in line[1].split(", ")), inspect.getdoc(call) or ""
        )
        return call

    return expand
