"""Write-once attributes, so that objects can be shared between threads and solvers."""

from typing import Any


class Immutable:
    """Refuses to rebind or delete an attribute. Users' own subclasses are left free."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__:
            self._refuse_change(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self._refuse_change(name)
        super().__delattr__(name)

    def _refuse_change(self, name: str) -> None:
        kind = type(self)
        if kind.__module__.startswith("sparsesig."):
            raise AttributeError(f"{kind.__name__} is immutable: make a new one to change {name}")
