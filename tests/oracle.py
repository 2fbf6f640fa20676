"""Slow, obvious definitions on sets and fractions. Nothing here comes from the package."""

from fractions import Fraction
from itertools import combinations
from math import comb


def subsets(items, shortest=0, longest=None):
    items = sorted(items)
    longest = len(items) if longest is None else min(longest, len(items))
    return [subset for length in range(shortest, longest + 1) for subset in combinations(items, length)]


def count(baskets, items):
    return sum(set(items) <= set(basket) for basket in baskets)


def itemsets(baskets, min_count, kind="frequent", min_len=1, max_len=None, containing=()):
    universe = {item for basket in baskets for item in basket}
    found = {}
    for itemset in subsets(universe, min_len, max_len):
        own = count(baskets, itemset)
        larger = [count(baskets, (*itemset, item)) for item in universe - set(itemset)]
        is_of_kind = {
            "frequent": True,
            "closed": own not in larger,
            "maximal": all(each < min_count for each in larger),
            "generator": all(count(baskets, set(itemset) - {item}) > own for item in itemset),
        }
        if own >= min_count and is_of_kind[kind] and set(containing) <= set(itemset):
            found[itemset] = own
    return found


def rules(
    baskets,
    min_count,
    min_confidence=0,
    min_lift=0,
    max_len=None,
    max_consequent=1,
    antecedent=None,
    consequent=None,
):
    """Rows of antecedent, consequent and the three counts, by falling lift."""
    found = []
    for itemset, both in itemsets(baskets, min_count, max_len=max_len).items():
        for right in subsets(itemset, 1, max_consequent):
            left = tuple(item for item in itemset if item not in right)
            if (
                not left
                or not set(left) <= set(antecedent or left)
                or not set(right) <= set(consequent or right)
            ):
                continue
            confidence = Fraction(both, count(baskets, left))
            lift = confidence / Fraction(count(baskets, right), len(baskets))
            if confidence >= Fraction(str(min_confidence)) and lift >= Fraction(str(min_lift)):
                order = (-lift, len(itemset), len(left), left, right)
                found.append((order, (left, right, both, count(baskets, left), count(baskets, right))))
    return [rule for _, rule in sorted(found)]


def fisher(both, first, second, total):
    ways = sum(comb(second, i) * comb(total - second, first - i) for i in range(both, min(first, second) + 1))
    return Fraction(ways, comb(total, first))
