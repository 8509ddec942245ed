# What ./dev needs to build and test Millrace. Linters and benchmark peers have environments of their own.
name: millrace
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=15.3
  - cmake=4.4
  - ninja=1.13
  - ccache=4
  - libabseil=20260526
  - fmt=12
  - jemalloc=5.3
  - xxhash=0.8
  - libboost-headers=1.91
  - cli11=2.7
  - re2=2025.11
  - libutf8proc=2.11
  - libarchive=3.8=lgpl*
  - zlib=1.3
  - zstd=1.5
  - libdeflate=1
  - snappy=1.2
  - xz-tools=5
  - gtest=1.17
  - gmock=1.17
  - rapidcheck=2023.4
  - yaml-cpp=0.8
  - libgrpc=1.82
  - libprotobuf=7.35
  - aws-sdk-cpp=1.11.833
  - simdjson=4.6
  - nlohmann_json=3.12
  - simdutf=8
  - libpq=18
  - libarrow=25
  - libparquet=25
  - librdkafka=2
