"""Find methods by name, through the entry-point group `mc2vae_plugin.methods`."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from mc2vae_plugin.errors import InputError
from mc2vae_plugin.spelling import unknown_name

if TYPE_CHECKING:
    from mc2vae_plugin.data.cohort import Cohort
    from mc2vae_plugin.methods.contract import Fit

GROUP = "mc2vae_plugin.methods"
#: What `discover` passes to every method that names it.
_COMMON = ("knowledge", "seed", "bootstrap", "n_jobs")


@dataclass(frozen=True)
class Method:
    """A registered function that follows `methods.contract`, and what its signature accepts."""

    name: str
    function: Callable[..., "Fit"]
    #: Its parameters after the cohort.
    parameters: Mapping[str, inspect.Parameter]

    @property
    def options(self) -> list[str]:
        """The keywords that a user may pass on to it."""
        return [name for name in self.parameters if name not in _COMMON]

    @property
    def min_channels(self) -> int:
        """The fewest channels that it takes: two, unless its module sets `MIN_CHANNELS`."""
        return getattr(inspect.getmodule(self.function), "MIN_CHANNELS", 2)

    def check_ungrouped(self, columns: int) -> None:
        """Refuse a table of more columns, each its own channel, than `MOST_UNGROUPED`."""
        if columns > (most := getattr(inspect.getmodule(self.function), "MOST_UNGROUPED", columns)):
            raise InputError(
                f"The table has {columns} columns, and without channels= each is a channel. Over "
                f"{most} of those take minutes, and columns that measure one thing give a dense, "
                "meaningless graph. Group them with channels=. If they really are separate "
                "variables, list each there as its own channel, or use method='flop'."
            )

    def check_design(self, declared: Collection[str]) -> None:
        """Refuse any of the `declared` designs that the method's module lacks in `DESIGNS`."""
        honoured = getattr(inspect.getmodule(self.function), "DESIGNS", ())
        for option in (option for option in declared if option not in honoured):
            raise InputError(
                f"Method {self.name!r} cannot honour {option}=. Leave it out, or use a method "
                "that can, such as 'mc2vae'."
            )
        if "time" in declared and "targets" in declared:
            raise InputError(
                "targets= cannot be used with time=, as an experiment's lasting shift cannot be "
                "told from a subject's traits. Leave one out; groups= allows for repeated visits."
            )

    def check(self, options: Mapping[str, Any], has_knowledge: bool, others: list[str]) -> None:
        """Refuse what the method cannot take. `others` are the caller's own keywords."""
        for option in options:
            if option not in self.options:
                where = f"for method {self.name!r}"
                raise unknown_name("option", option, [*self.options, *others], where)
        for option in self.options:
            if option not in options and self.parameters[option].default is inspect.Parameter.empty:
                raise InputError(f"Method {self.name!r} needs the option {option}=.")
        if has_knowledge and "knowledge" not in self.parameters:
            raise InputError(
                f"Method {self.name!r} cannot honour knowledge. Leave the knowledge out, or "
                "use a method that can, such as 'mc2vae'."
            )

    def run(self, cohort: "Cohort", **arguments: Any) -> "Fit":
        """Fit the method to a cohort, with those of the arguments that it names."""
        accepted = {name: value for name, value in arguments.items() if name in self.parameters}
        return self.function(cohort, **accepted)


def available_methods() -> list[str]:
    """Return the names of all installed methods, without importing any of them."""
    return sorted(entry_points(group=GROUP).names)


@cache  # a scan of the installed packages takes longer than a fit
def find_method(name: str) -> Method:
    """Import the method of this name."""
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        raise unknown_name("method", name, sorted(installed.names))
    function = installed[name].load()
    _, *rest = inspect.signature(function).parameters.values()
    named = {p.name: p for p in rest if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    return Method(name, function, named)
