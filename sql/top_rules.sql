-- The strongest rules that chance would not give, with no threshold to guess.
SELECT rank, antecedent, consequent, confidence, lift, p_adjusted
FROM mine_top_rules('order_lines', basket := 'order_id', item := 'product', k := 10);

-- Products that exclude each other.
SELECT antecedent, consequent_absent, antecedent_count, confidence
FROM mine_top_rules('order_lines', basket := 'order_id', item := 'product', negation := true, max_len := 2)
WHERE consequent_absent <> [];
