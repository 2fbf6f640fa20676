"""PostgreSQL, through psycopg. Only `dialect` can be imported without it."""
