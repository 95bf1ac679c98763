"""scikit-learn's base classes. Without it the names still import, as `from lanes import *` needs."""

from typing import TYPE_CHECKING

__all__ = ["BaseEstimator", "ClassifierMixin", "RegressorMixin"]

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
except ModuleNotFoundError:
    if not TYPE_CHECKING:

        class BaseEstimator:
            def __new__(cls, *arguments: object, **keywords: object) -> "BaseEstimator":
                raise ModuleNotFoundError(
                    f"{cls.__name__} needs scikit-learn. Install it: pip install 'activation-lanes[sklearn]'",
                    name="sklearn",
                )

        class ClassifierMixin: ...

        class RegressorMixin: ...
