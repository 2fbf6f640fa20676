-- How do weekend orders differ from the others?
SELECT itemset, supports['weekday'] AS weekday, supports['weekend'] AS weekend, p_value
FROM mine_contrasts('order_lines', basket := 'order_id', item := 'product', group_by := 'day');

-- The groups may be an expression.
SELECT conditions, highest_group AS is_under_35, difference
FROM mine_contrasts('customers', group_by := 'age < 35');
