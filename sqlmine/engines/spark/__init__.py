"""Spark, classic or over Spark Connect. Only `dialect` can be imported without pyspark."""
