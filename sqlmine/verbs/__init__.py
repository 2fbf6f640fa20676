"""One typed function per verb. The command and the SQL functions are derived from their signatures."""

from sqlmine.verbs.contrasts import contrasts
from sqlmine.verbs.drivers import drivers
from sqlmine.verbs.itemsets import itemsets
from sqlmine.verbs.rules import rules
from sqlmine.verbs.subgroups import subgroups
from sqlmine.verbs.top_rules import top_rules
from sqlmine.verbs.verb import VERBS

__all__ = ["VERBS", "contrasts", "drivers", "itemsets", "rules", "subgroups", "top_rules"]
