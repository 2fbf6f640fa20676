-- A tree as to_table saved it in format 1. Never change this file.
CREATE TABLE v1_tree(conditions VARCHAR[], predicate VARCHAR, prediction VARCHAR, count BIGINT, counts MAP(VARCHAR, BIGINT), errors BIGINT, probabilities MAP(VARCHAR, DOUBLE), mean DOUBLE, std DOUBLE, weight DOUBLE, rank BIGINT);
INSERT INTO v1_tree VALUES
('[''x <= 5'']', 'x <= 5', 'false', '6', '{false=6, true=0}', '0', '{false=1.0, true=0.0}', NULL, NULL, '6.0', '1'),
('[x > 5]', 'x > 5', 'true', '6', '{false=0, true=6}', '0', '{false=0.0, true=1.0}', NULL, NULL, '6.0', '2');
COMMENT ON TABLE v1_tree IS '{"sqlmine": 1, "verb": "tree", "n": 12, "shape": "table", "counting": "sql", "seconds": 0.10170887200001744, "options": {"target": "y", "method": "c45", "min_leaf": 2, "max_depth": 100, "prune": true, "seed": 0, "basket": null, "item": null, "label": null, "weight": null, "columns": null, "exclude": null, "categorical": null, "one_hot": null, "counting": "auto", "max_results": 10000000}, "notes": [], "details": {"nodes": 3, "depth": 1}, "source": "a query", "engine": "duckdb", "types": {"x": "BIGINT", "y": "BOOLEAN"}, "item_type": "VARCHAR", "target_type": "BOOLEAN", "dialect": "duckdb"}';
