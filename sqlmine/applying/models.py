"""A tree, a list of rules, or some subgroups or boxes, as SQL expressions that predict."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from sqlmine.applying.binding import Binding
from sqlmine.applying.leaves import Node, tree_of
from sqlmine.applying.parsing import Clause
from sqlmine.applying.patterns import Patterns
from sqlmine.applying.walking import SHARE_STEPS, walker_of
from sqlmine.data.outcomes import affirmative
from sqlmine.engines.trees import Part, Tree, case, fold, sql, typed, verbatim
from sqlmine.support.errors import Error, suggestion

MODEL_VERBS = ("tree", "class_rules", "subgroups", "boxes")
# The expression for a row that lacks a value has a term for each leaf and class.
MOST_TERMS_IN_SQL = 32


def check_predicts(patterns: Patterns, use: str) -> None:
    patterns.require(
        use, MODEL_VERBS, "`match` finds the patterns that cover a row, and `recommend` applies rules."
    )
    if patterns.has("highest_class") and len(patterns):
        raise Error(f"{use}: these subgroups are for several classes at once. Mine them with `value`.")


def predicts_classes(patterns: Patterns) -> bool:
    return patterns.verb in ("tree", "class_rules") and patterns.has("probabilities")


@dataclass(frozen=True)
class Model:
    binding: Binding
    value: str | None = None
    most_terms: int = MOST_TERMS_IN_SQL

    def prediction(self, class_type: str | None) -> Tree:
        """A class, in the given type or else as text; or a mean."""
        return self._where_covered(self._prediction(class_type))

    def score(self) -> Tree:
        """The probability of the class of interest, or with several and no `value` of the one predicted."""
        return self._where_covered(self._score())

    def _where_covered(self, answer: Tree) -> Tree:
        """A tree that has lost leaves to a filter answers only for the rows of those that are left."""
        patterns = self.binding.patterns
        if patterns.verb != "tree" or math.isclose(
            math.fsum(patterns.column("weight_share").to_pylist()), 1, rel_tol=1e-11
        ):
            return answer
        return case([(sql("$leaf IS NOT NULL", leaf=self.leaf()), answer)])

    def _prediction(self, class_type: str | None) -> Tree:
        patterns = self.binding.patterns
        if not predicts_classes(patterns):
            return self._as_double(
                self._in_tree(lambda node: node.share(None)) if patterns.verb == "tree" else self._mean()
            )

        def label(name: object) -> Tree:
            return typed(str(name), class_type or "VARCHAR")

        if patterns.verb == "class_rules":
            return self._first(
                [
                    (row["conditions"], label(row["prediction"]))
                    for row in patterns.records("conditions", "prediction")
                ]
            )
        if self._walked:
            labels = list(map(label, self._classes))
            return sql(
                "list_extract([$labels], CAST($place AS INTEGER) + 1)", labels=labels, place=self._answer(1)
            )
        known = self._descend(self._root, lambda node: label(node.prediction))
        if not self._may_lack_values:
            return known
        shares = [self._mixed(self._root, lambda node: node.share(name)) for name in self._classes]  # noqa: B023
        if len(shares) == 2:
            mixed = case(
                [
                    (
                        sql("$share >= $half", share=shares[0], half=_number(0.5 - 0.5 / SHARE_STEPS)),
                        label(self._classes[0]),
                    )
                ],
                label(self._classes[1]),
            )
        else:
            shares = [sql("floor($share * $steps + 0.5)", share=each, steps=SHARE_STEPS) for each in shares]
            ifs = [
                exp.If(this=share, true=label(name))
                for share, name in zip(shares, self._classes, strict=True)
            ]
            mixed = exp.Case(this=self._greatest(shares), ifs=ifs)
        return sql("coalesce($known, $mixed)", known=known, mixed=mixed)

    def _score(self) -> Tree:
        patterns = self.binding.patterns
        if not predicts_classes(patterns):
            return self._as_double(self._mean() if patterns.has("positives") else None)
        if patterns.verb == "class_rules":
            rows = patterns.records("conditions", "prediction", "probabilities")
            shares = [dict(row["probabilities"])[self._wanted or row["prediction"]] for row in rows]
            return self._as_double(
                self._first(
                    [(row["conditions"], _number(each)) for row, each in zip(rows, shares, strict=True)]
                )
            )
        if self._wanted is not None or self._walked:
            return self._as_double(self._in_tree(lambda node: node.share(self._wanted)))
        known = self._descend(self._root, lambda node: _number(node.share(str(node.prediction))))
        if not self._may_lack_values:
            return self._as_double(known)
        mixed = [self._mixed(self._root, lambda node: node.share(name)) for name in self._classes]  # noqa: B023
        return self._as_double(sql("coalesce($known, $mixed)", known=known, mixed=self._greatest(mixed)))

    def leaf(self) -> Tree:
        """The row, in the table of patterns, of the leaf whose conditions all hold; or NULL."""
        number = (
            sql("nullif($leaf, -1)", leaf=self._answer(3))
            if self._walked
            else self._descend(self._root, lambda node: node.number)
        )
        return sql("CAST($number AS INTEGER)", number=number)

    @cached_property
    def _walked(self) -> Tree | None:
        """For a large tree, a call that gives a row's class, score and leaf."""
        if (
            self.binding.calling is None
            or not self._may_lack_values
            or self._root.leaves * max(len(self._classes) - 1, 1) <= self.most_terms
        ):
            return None
        engine, call = self.binding.calling
        return call(
            *walker_of(engine, self.binding, self._root, [*self._classes] or [None], self._wanted), "DOUBLE[]"
        )

    def _answer(self, place: int) -> Tree:
        assert self._walked is not None
        return sql("list_extract($answers, $place)", answers=self._walked.copy(), place=place)

    @cached_property
    def _root(self) -> Node:
        return tree_of(self.binding.patterns)

    @cached_property
    def _classes(self) -> list[str]:
        return self.binding.patterns.classes("probabilities")

    @cached_property
    def _wanted(self) -> str | None:
        if self.value is not None and self._classes and self.value not in self._classes:
            raise Error(
                f"value: the model has no class {self.value!r}. {suggestion(self.value, self._classes)}"
            )
        return self.value or (
            affirmative(self._classes) or self._classes[-1] if len(self._classes) == 2 else None
        )

    @property
    def _may_lack_values(self) -> bool:
        return self.binding.shape.is_table and bool(self._root.children)

    def _mean(self) -> Tree:
        patterns = self.binding.patterns
        overall = (
            patterns.column("overall_mean")[0].as_py() if len(patterns) else patterns.origin.overall_mean
        )
        rows = [(row["conditions"], _number(row["mean"])) for row in patterns.records("conditions", "mean")]
        return self._first([*rows, ([], _number(overall))])

    def _first(self, outcomes: list[tuple[list[str], Part]]) -> Tree:
        """The outcome of the first conjunction that holds."""
        ends = next(
            (place for place, (conditions, _) in enumerate(outcomes) if not conditions), len(outcomes)
        )
        branches = [
            (self.binding.conjunction(conditions), outcome) for conditions, outcome in outcomes[:ends]
        ]
        return case(branches, outcomes[ends][1] if ends < len(outcomes) else None)

    def _in_tree(self, number_at: Callable[[Node], float]) -> Tree:
        if self._walked:
            return self._answer(2)
        known = self._descend(self._root, lambda node: _number(number_at(node)))
        if not self._may_lack_values:
            return known
        return sql("coalesce($known, $mixed)", known=known, mixed=self._mixed(self._root, number_at))

    def _descend(self, node: Node, outcome_at: Callable[[Node], Part]) -> Tree:
        """The outcome of a row's leaf, or of the node that has no branch for its value. NULL if it lacks a value.

        The largest branch goes on in the same CASE, so that a deep tree does not nest deeply.
        """
        branches: list[tuple[Tree, Part]] = []
        while node.children:
            *others, (condition, largest) = sorted(node.children.items(), key=lambda each: each[1].leaves)
            branches += [(self._test(text), self._descend(child, outcome_at)) for text, child in others]
            if _has_gaps(node, self.binding.patterns):
                branches.append((sql("NOT ($test)", test=self._test(condition)), outcome_at(node)))
            if self._may_lack_values:
                branches.append((sql("($test) IS NULL", test=self._test(condition)), None))
            node = largest
        return self._written(case(branches, outcome_at(node) if node.leaves else None))

    def _mixed(self, node: Node, number_at: Callable[[Node], float]) -> Tree:
        """The same for a number, where a row that lacks a value follows every branch by its weight."""
        if not node.children:
            return sql("($number)", number=_number(number_at(node)))
        part = "CASE WHEN $test THEN 1 WHEN NOT ($test) THEN 0 ELSE $share END"

        def branch(template: str, text: str, **more: Tree) -> Tree:
            child = node.children[text]
            share, below = _number(child.weight / node.weight), self._mixed(child, number_at)
            return sql(template, test=self._test(text), share=share, below=below, **more)

        *others, largest = sorted(node.children, key=lambda text: node.children[text].leaves)
        parts = [branch(f"CASE WHEN NOT ($test) THEN 0 ELSE $below * {part} END", text) for text in others]
        if _has_gaps(node, self.binding.patterns):
            seen = fold("$a OR $b", [sql("($test)", test=self._test(text)) for text in node.children])
            parts.append(case([(sql("NOT $seen", seen=seen), _number(number_at(node)))], 0))
        # An opening bracket takes least of a parser's stack, so the largest branch comes first, outside any CASE.
        return self._written(branch(f"($below * {part} + $rest)", largest, rest=fold("$a + $b", parts)))

    def _greatest(self, shares: list[Tree]) -> Tree:
        return exp.Greatest(
            this=shares[0].copy(), expressions=[each.copy() for each in shares[1:]], ignore_nulls=False
        )

    def _test(self, text: str) -> Tree:
        if text not in self._written_tests:
            self._written_tests[text] = self.binding.dialect.text(self.binding.test(text))
        return verbatim(self._written_tests[text])

    @cached_property
    def _written_tests(self) -> dict[str, str]:
        return {}

    def _written(self, tree: Tree) -> Tree:
        """A subtree as text. sqlglot would run out of stack on a whole tree of decisions."""
        return verbatim(self.binding.dialect.text(tree))

    @staticmethod
    def _as_double(number: Tree | None) -> Tree:
        return sql("CAST($number AS DOUBLE)", number=number)


def _has_gaps(node: Node, patterns: Patterns) -> bool:
    """Whether a known value may fit no branch: one that was not seen, or whose leaves were filtered out."""
    conditions = [patterns.parsed(text) for text in node.children]
    return len(conditions) != 2 or all(
        isinstance(each, Clause) and isinstance(each.tree, exp.EQ) for each in conditions
    )


def _number(value: float | None) -> Tree | None:
    """With an exponent, every engine reads a literal as a double."""
    text = repr(float(value or 0))
    return None if value is None else exp.Literal.number(text if "e" in text else f"{text}e0")
