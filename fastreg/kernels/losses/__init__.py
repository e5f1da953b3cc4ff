"""The losses, a file each. Every solver takes them as they are: see `Loss`."""

from ..compiler.terms import resolver
from .base import Loss
from .custom import Custom
from .huber import Huber
from .logistic import Logistic
from .poisson import Poisson
from .squared import Squared

NAMED: dict[str | None, Loss] = {"squared": Squared(), "logistic": Logistic(), "poisson": Poisson()}
#: In a public kernel, the loss that its argument names or is.
as_loss = resolver(NAMED, Loss)

__all__ = ["NAMED", "Custom", "Huber", "Logistic", "Loss", "Poisson", "Squared", "as_loss"]
