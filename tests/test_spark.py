"""What is particular to Spark: frames as sources, separate executors, and Spark Connect."""

import subprocess
import sys
from pathlib import Path

import pytest
from helpers import example_for, spelled

import sqlmine

pytestmark = pytest.mark.xdist_group("spark")

SCRIPT = """
import sys, pandas, servers, sqlmine, test_engines as suite
import sqlmine.counting.spark_blocks as blocks
blocks.CODES_PER_BLOCK, sqlmine.counting.block_counter.FEWEST_IN_BLOCK = 300, 1
with servers.spark_session(sys.argv[1], {arguments}) as spark:
    frames = {{name: spark.createDataFrame(suite.TABLES[name]) for name in ("lines", "people")}}
    for verb, source, options in (suite.CALLS[number] for number in {numbers}):
        found, expected = getattr(sqlmine, verb)(frames[source], **options), suite.in_memory(verb, source, options)
        pandas.testing.assert_frame_equal(*(suite.figures(each.df(), source == "people") for each in (found, expected)))
        assert found.match(frames[source]).count() == len(expected.match(suite.TABLES[source])) > 0
    assert spark.sql("SHOW TABLES").collect() == []
"""


@pytest.mark.parametrize(
    ("arguments", "numbers"),
    [("'local-cluster[2,1,1024]'", [0, 5]), ("'local[2]', is_remote=True", [0, 5, 10])],
    ids=["two executors", "Spark Connect"],
)
def test_other_deployments(spark, tmp_path, arguments, numbers):
    script = "import sqlmine.counting.block_counter\n" + SCRIPT.format(arguments=arguments, numbers=numbers)
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_a_cached_frame_stays_cached_and_the_jobs_are_few(spark):
    frame = spark.createDataFrame([(1, "a"), (1, "b"), (2, "a")], "id long, item string").cache()
    spark.sparkContext.setJobGroup("counted", "")
    found = sqlmine.itemsets(frame, basket="id", item="item")
    assert spelled(found) == {"a": 2, "b": 1, "ab": 1} and found.info.counting == "kernel"
    assert len(spark.sparkContext.statusTracker().getJobIdsForGroup("counted")) <= 16
    assert frame.storageLevel.useMemory
    frame.unpersist()


def test_scratch_tables_go_where_the_setting_says(spark):
    spark.conf.set("spark.sqlmine.scratchSchema", "nowhere")
    with pytest.raises(sqlmine.Error, match=r"SCHEMA_NOT_FOUND.*nowhere"):
        sqlmine.itemsets("SELECT true AS a", con=spark)
    spark.conf.unset("spark.sqlmine.scratchSchema")
    with pytest.raises(sqlmine.Error, match="spark cannot read"):
        sqlmine.itemsets([["a"]], con=spark)


def test_the_manuals_example(spark):
    spark.createDataFrame([(1, "a"), (2, "a")], "order_id long, product string").createTempView("order_lines")
    exec(example_for("Spark"), names := {"sqlmine": sqlmine, "spark": spark})
    spark.catalog.dropTempView("order_lines")
    assert spelled(names["found"]) == {"a": 2}
