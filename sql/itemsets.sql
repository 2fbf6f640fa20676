-- What sells together? Make the tables with `sqlmine example --db shop.duckdb`, then run
-- `sqlmine sql shop.duckdb -f sql/itemsets.sql`. The other recipes run in the same way.

-- The largest bundles that are in at least 2% of the orders, with what each costs.
WITH prices AS (SELECT product, max(amount) AS price FROM order_lines GROUP BY product)
SELECT itemset, count, round(sum(price), 2) AS bundle_price
FROM mine_itemsets('order_lines', basket := 'order_id', item := 'product',
                   min_support := 0.02, kind := 'maximal', min_len := 3)
JOIN prices ON product IN itemset
GROUP BY itemset, count
ORDER BY count DESC;
