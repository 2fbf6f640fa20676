"""One typed function per verb. The command and the SQL functions are derived from their signatures."""

from sqlmine.verbs.itemsets import itemsets
from sqlmine.verbs.rules import rules
from sqlmine.verbs.verb import VERBS

__all__ = ["VERBS", "itemsets", "rules"]
