-- The first rule that matches decides. The last row is the default class.
SELECT rank, predicate, prediction, confidence, fired, errors
FROM mine_class_rules('customers', target := 'channel', min_leaf := 20);
