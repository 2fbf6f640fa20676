-- Where is churn unusually high?
SELECT predicate, count, mean AS churn_rate, lift, p_adjusted
FROM mine_subgroups('customers', target := 'churned');

-- Where is spending unusually high or low?
SELECT predicate, count, mean, quality
FROM mine_subgroups('customers', target := 'spend', direction := 'both', k := 5);
