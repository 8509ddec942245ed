# Spark, as a reader of the Parquet that Millrace writes. It is large, so only `./dev soak` installs it.
name: millrace-spark
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pyspark=4.1
  - openjdk=21
