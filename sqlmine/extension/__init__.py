"""The SQL functions, derived from the verbs' signatures."""

from sqlmine.extension.registration import register

__all__ = ["register"]
