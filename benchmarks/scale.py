"""Tables that outgrow memory, and tables on Spark and PostgreSQL."""

import io
import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb

import sqlmine
from benchmarks import peers
from benchmarks.harness import Comparison, check_equal, in_own_process, print_row, timed
from benchmarks.large import MIN_COUNT, write_copies
from benchmarks.tables import generated_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
LONG = {"basket": "basket", "item": "item"}


def _limited(verb, path, limit, options):
    sqlmine.subgroups("SELECT range % 2 AS y, range % 3 AS x FROM range(9)", target="y", counting="kernel")
    con = duckdb.connect(
        config={"temp_directory": str(Path(path).parent)} | ({"memory_limit": limit} if limit else {})
    )
    con.execute("SET enable_progress_bar = false")
    seconds, found = timed(partial(getattr(sqlmine, verb), path, con=con, **options), 2, 20)
    return seconds, len(found)


def beyond_memory():
    print("\n### Beyond memory\n")
    print_row("Work, from Parquet", "`memory_limit`", "Rows found", "Time", "Per line or row", "Peak memory")
    print_row(*["---"] * 6)

    def measure(work, verb, path, limit, **options):
        [(size,)] = duckdb.execute(f"SELECT count(*) FROM '{path}'").fetchall()
        (seconds, found), memory = in_own_process(_limited, verb, path, limit, options)
        cells = f"{found:,}", f"{seconds:.1f} s", f"{seconds / size * 1e9:.0f} ns", f"{memory:.2f} GB"
        print_row(work.format(f"{size / 1e6:.0f} million"), limit or "default", *cells)

    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/rows.parquet"
        for copies, limits in [(62, [None, "2GB"]), (612, ["2GB"])]:
            write_copies(path, copies)
            for limit in limits:
                measure(
                    "`itemsets`, {} lines",
                    "itemsets",
                    path,
                    limit,
                    min_count=MIN_COUNT * copies // 60,
                    **LONG,
                )
        with duckdb.connect(f"{folder}/rows.duckdb") as con:
            generated_table(con, "t", 100_000_000)
            con.execute(f"COPY t TO '{path}'")
        measure("`subgroups` at its defaults, {} rows of 13 columns", "subgroups", path, "2GB", target="y")


def spark():
    import servers
    from pyspark.ml.fpm import FPGrowth

    table = Comparison("`itemsets` on Spark, `local[2]`")
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.spark_session(folder, **{"spark.driver.memory": "8g"}) as session,
    ):

        def mllib():
            baskets = session.sql("SELECT collect_set(item) AS items FROM lines GROUP BY basket").cache()
            found = FPGrowth(minSupport=0.001).fit(baskets).freqItemsets.toArrow()
            baskets.unpersist()
            return found

        for copies in (1, 5, 60):
            write_copies(path := f"{folder}/lines{copies}.parquet", copies)
            session.sql("DROP TABLE IF EXISTS lines")
            session.catalog.createTable("lines", path)
            seconds, found = timed(
                partial(sqlmine.itemsets, "lines", min_support=0.001, con=session, **LONG), 3, 30
            )
            lines = f"{session.table('lines').count() / 1e6:.1f} million lines"
            if copies == 60:
                print(f"\n{lines} take sqlmine {seconds:.1f} s, for {len(found):,} rows.")
                break
            their_seconds, theirs = timed(mllib, 2, 30)
            check_equal(lines, len(found), len(theirs))
            table.add(lines, len(found), seconds, {"MLlib FPGrowth": their_seconds})


def postgres():
    import psycopg
    import pyarrow.csv
    import servers

    print("\n### `itemsets` on PostgreSQL\n")
    print_row(
        "Lines", "Rows", "On the server", "Fetched", '`counting="kernel"`', "Export to PyFIM", "Exported"
    )
    print_row(*["---"] * 7)
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.postgres_server() as url,
        psycopg.connect(url, autocommit=True) as con,
    ):

        def export_and_mine(min_count):
            with con.cursor().copy("COPY lines TO STDOUT (FORMAT csv, HEADER)") as copy:
                text = b"".join(copy)
            local = duckdb.connect()
            local.register("lines", pyarrow.csv.read_csv(io.BytesIO(text)))
            return len(peers.pyfim(local, "lines", min_count)), len(text)

        for copies in (1, 5):
            write_copies(f"{folder}/lines.parquet", copies)
            duckdb.sql(f"FROM '{folder}/lines.parquet'").write_csv(f"{folder}/lines.csv", header=False)
            con.execute("DROP TABLE IF EXISTS lines; CREATE TABLE lines (basket int, item int)")
            with con.cursor().copy("COPY lines FROM STDIN (FORMAT csv)") as copy:
                copy.write(Path(folder, "lines.csv").read_bytes())
            con.execute("VACUUM ANALYZE lines")
            mine = partial(sqlmine.itemsets, "lines", min_count=88 * copies, con=con, **LONG)
            (on_server, found), (copying, _) = timed(mine, 1), timed(partial(mine, counting="kernel"), 3, 10)
            exporting, (size, exported) = timed(partial(export_and_mine, 88 * copies), 3, 10)
            check_equal("postgres", len(found), size)
            fetched = sum(query.fetched for query in found.info.queries)
            print_row(
                f"{con.execute('SELECT count(*) FROM lines').fetchone()[0]:,}", f"{size:,}", f"{on_server:.1f} s",
                f"{fetched / 1e6:.1f} MB", f"{copying:.1f} s", f"{exporting:.1f} s", f"{exported / 1e6:.1f} MB",
            )  # fmt: skip
