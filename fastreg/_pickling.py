"""The names under which results, estimators and functions are pickled."""

import sys
from types import ModuleType

#: Version 0.1.0 pickled its public names under these private modules, and the modules below them.
_RELEASED_MODULES = {
    "_elementwise": "",
    "_lasso": "cross_validation fits results stability",
    "_least_squares": "conditioning cross_validation descent early_stopping ridge risk",
    "_lowrank": "background completion robust texture thresholding",
    "_norms": "",
    "_pgd": "",
    "_results": "",
    "_spectral": "",
    "kernels.base": "status",
}
_RENAMED = {"_DescentRisk": "DescentRisk"}


def publish(package: str) -> None:
    """Make what a package exports pickle under that package, so that its files can move."""
    module = sys.modules[package]
    for name in module.__all__:
        if callable(exported := getattr(module, name)):
            exported.__module__ = package


def keep_released_modules() -> None:
    """Let `pickle` find each public name under the module that it had in version 0.1.0."""
    package = sys.modules["fastreg"]
    names = {name: name for name in package.__all__} | _RENAMED
    exported = {old: getattr(package, new) for old, new in names.items()}
    for parent, children in _RELEASED_MODULES.items():
        for path in parent, *(f"{parent}.{child}" for child in children.split()):
            module = sys.modules.setdefault(f"fastreg.{path}", ModuleType(f"fastreg.{path}"))
            vars(module).update(exported | vars(module))
