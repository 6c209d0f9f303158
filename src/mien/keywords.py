"""Refuse a wrong keyword in the name of the call that got it."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def takes(
    more: type,
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """For a function that passes its `**keywords` on: they must be keys of this `TypedDict`."""

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        code = function.__code__
        known = {
            *code.co_varnames[: code.co_argcount + code.co_kwonlyargcount],
            *more.__annotations__,
        }

        @wraps(function)
        def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            for wrong in keywords.keys() - known:
                import difflib

                hints = (f"; did you mean {n!r}?" for n in difflib.get_close_matches(wrong, known))
                raise TypeError(
                    f"{function.__qualname__}() got an unexpected keyword argument {wrong!r}"
                    + next(hints, "")
                )
            return function(*arguments, **keywords)

        return checked

    return decorate
