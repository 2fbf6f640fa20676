-- What leads to beer at the weekend? A CTE can be the source, and a view follows the data.
CREATE OR REPLACE TEMP VIEW beer_rules AS
WITH weekend AS (FROM order_lines WHERE day = 'weekend')
FROM mine_rules('weekend', basket := 'order_id', item := 'product', consequent := 'beer', keep := 'significant');

SELECT antecedent, count, confidence, lift FROM beer_rules ORDER BY rank;
