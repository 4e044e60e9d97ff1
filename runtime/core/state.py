"""Saving and restoring the state of the tick's parts."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Protocol

import numpy as np

from runtime.core.arrays import Frozen


class Stateful(Protocol):
    def freeze(self) -> Frozen: ...

    def thaw(self, frozen: Frozen) -> None: ...


class Fields:
    """For a dataclass whose fields are numbers, flags, enums, and lists of floats."""

    def freeze(self: Any) -> Frozen:
        return {each.name: np.array(getattr(self, each.name), np.float64) for each in fields(self)}

    def thaw(self: Any, frozen: Frozen) -> None:
        """A number that is newer than the log takes its default."""
        for each in fields(self):
            kind: Any = each.type
            value = frozen[each.name].tolist() if each.name in frozen else each.default
            setattr(self, each.name, value if isinstance(value, list) else kind(value))


class Composite:
    """For a part whose state is that of the attributes named in `PARTS`. Those that are None have none."""

    PARTS: tuple[str, ...] = ()

    def _parts(self) -> Mapping[str, Stateful]:
        return {f"{name}.": part for name in self.PARTS if (part := getattr(self, name)) is not None}

    def freeze(self) -> Frozen:
        parts = self._parts().items()
        return {prefix + key: array for prefix, part in parts for key, array in part.freeze().items()}

    def thaw(self, frozen: Frozen) -> None:
        for prefix, part in self._parts().items():
            part.thaw({key.removeprefix(prefix): frozen[key] for key in frozen if key.startswith(prefix)})
