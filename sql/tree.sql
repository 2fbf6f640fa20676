-- Who uses the app? A row per leaf.
SELECT predicate, prediction, count, errors FROM mine_tree('customers', target := 'channel');

-- A regression tree for spending.
SELECT predicate, count, mean, std FROM mine_tree('customers', target := 'spend', method := 'cart');
