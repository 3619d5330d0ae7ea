"""Errors that front ends print as one message, with no traceback."""

from __future__ import annotations


class WheelgraphError(Exception):
    """A build, test or check failed. `fix` says what to do next."""

    exit_code = 1

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(problem, fix)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.problem}\n  fix: {self.fix}" if self.fix else self.problem


class InputError(WheelgraphError):
    """What the user wrote or passed cannot be used."""

    exit_code = 2


class UnreachableError(WheelgraphError):
    """A server did not answer, or refused."""
