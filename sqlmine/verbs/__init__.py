"""One typed function per verb. The command and the SQL functions are derived from their signatures."""

from sqlmine.verbs.boxes import boxes
from sqlmine.verbs.class_rules import class_rules
from sqlmine.verbs.contrasts import contrasts
from sqlmine.verbs.drivers import drivers
from sqlmine.verbs.generalized_rules import generalized_rules
from sqlmine.verbs.itemsets import itemsets
from sqlmine.verbs.rules import rules
from sqlmine.verbs.subgroups import subgroups
from sqlmine.verbs.top_rules import top_rules
from sqlmine.verbs.tree import tree
from sqlmine.verbs.verb import VERBS

__all__ = [
    "VERBS",
    "boxes",
    "class_rules",
    "contrasts",
    "drivers",
    "generalized_rules",
    "itemsets",
    "rules",
    "subgroups",
    "top_rules",
    "tree",
]
