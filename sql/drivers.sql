-- Why did spending fall from 2025 to 2026?
SELECT predicate, round(control) AS before, round(test) AS after, share_of_change, unexpected_change
FROM mine_drivers('customers', metric := 'spend', group_by := 'year', control := 2025, test := 2026, k := 5);

FROM sqlmine_notes();
