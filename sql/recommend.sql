-- Mine rules, keep them as a table, and recommend from the strong ones.
CREATE OR REPLACE TABLE shop_rules AS
FROM mine_rules('order_lines', basket := 'order_id', item := 'product', min_confidence := 0.3);

CREATE OR REPLACE TEMP VIEW strong_rules AS FROM shop_rules WHERE lift > 2;

SELECT order_id, item, confidence, antecedent AS because_of
FROM recommend_items('strong_rules', 'order_lines', basket := 'order_id', item := 'product', n := 2);
