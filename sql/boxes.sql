-- In which ranges is churn highest?
SELECT predicate, count, mean AS churn_rate, lift FROM mine_boxes('customers', target := 'churned');
