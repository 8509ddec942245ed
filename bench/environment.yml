# The peers that the benchmarks compare with, kept apart from what Millrace is built with.
name: millrace-bench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - time=1
  - pip
  # Their makers publish these here first.
  - pip:
      - duckdb==2.0.1
      - polars==2.2.0
      - tpchgen-cli==4.0.0
