-- Which ranges and values occur together more than their own frequencies predict?
SELECT antecedent, consequent, confidence, support, density_ratio FROM mine_generalized_rules('customers', k := 5);
