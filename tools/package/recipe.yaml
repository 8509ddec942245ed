# Millrace's conda packages. Nothing is compiled here: build_channel.sh installs each component of the release build into
# a folder of its own, and gives every package of that build's environment as a variable that holds its version.
#
# A component is a static library, so a program that links it needs what it was compiled against. A C++ library must be
# the very same version. A C library keeps its interface, so later versions with their fixes may be used.
context:
  staged: ${{ env.get("MILLRACE_STAGED") }}

recipe:
  name: millrace
  version: ${{ env.get("MILLRACE_VERSION") }}

build:
  number: ${{ env.get("MILLRACE_BUILD_NUMBER") }}
  script:
    env:
      STAGED: ${{ staged }}
    content: cp -a "$STAGED/$PKG_NAME/." "$PREFIX"

about:
  license: Apache-2.0
  license_file: LICENSE
  summary: Apache Beam's model for C++20

outputs:
  - package:
      name: millrace
    build:
      script: "true"
    requirements:
      run:
        - ${{ pin_subpackage("millrace-command", exact=True) }}
        - ${{ pin_subpackage("millrace-core", exact=True) }}
        - gxx ==${{ gxx }}
        - binutils
        - cmake >=3.25
        - ninja
    about:
      summary: All that a first Millrace job needs, with the command and a compiler

  - package:
      name: millrace-command
    requirements:
      run:
        - ${{ pin_subpackage("millrace-cloud", exact=True) }}
    about:
      summary: The millrace command, which starts projects, looks inside checkpoints and controls jobs

  - package:
      name: millrace-core
    requirements:
      run:
        - __glibc >=${{ sysroot_linux_64 }}
        - libgcc >=${{ gxx }}
        - libstdcxx >=${{ gxx }}
        - fmt ==${{ fmt }}
        - libabseil ==${{ libabseil }}
        - libboost-headers ==${{ libboost_headers }}
        - re2 ==${{ re2 }}
        - simdjson ==${{ simdjson }}
        - jemalloc ~=${{ jemalloc }}
        - libarchive ~=${{ libarchive }} lgpl*
        - libiconv ~=${{ libiconv }}
        - libutf8proc ~=${{ libutf8proc }}
        - zlib ~=${{ zlib }}
        - zstd ~=${{ zstd }}
      run_constraints:
        - gxx_impl_${{ target_platform }} >=${{ gxx }}
        - sysroot_${{ target_platform }} >=${{ sysroot_linux_64 }}
    about:
      summary: Millrace's engine, transforms and test library, with all of its headers and its CMake package

  - package:
      name: millrace-portable
    requirements:
      run:
        - ${{ pin_subpackage("millrace-http", exact=True) }}
        - nlohmann_json ==${{ nlohmann_json }}
        - libgrpc ==${{ libgrpc }}
        - libprotobuf ==${{ libprotobuf }}
    about:
      summary: Runs Millrace's jobs on Flink, Spark, Prism and Dataflow

  - package:
      name: millrace-formats
    requirements:
      run:
        - ${{ pin_subpackage("millrace-core", exact=True) }}
        - libarrow ==${{ libarrow }}
        - libparquet ==${{ libparquet }}
        - simdutf ==${{ simdutf }}
    about:
      summary: CSV, JSON and Parquet for Millrace

  - package:
      name: millrace-aws
    requirements:
      run:
        - ${{ pin_subpackage("millrace-core", exact=True) }}
        - aws-crt-cpp ==${{ aws_crt_cpp }}
        - aws-sdk-cpp ==${{ aws_sdk_cpp }}
        - nlohmann_json ==${{ nlohmann_json }}
        - libcurl >=${{ libcurl }},<9
        - openssl >=${{ openssl }},<4
    about:
      summary: What Millrace's connectors to AWS share

  - package:
      name: millrace-kinesis
    requirements:
      run:
        - ${{ pin_subpackage("millrace-aws", exact=True) }}
        - simdutf ==${{ simdutf }}
    about:
      summary: Amazon Kinesis for Millrace

  - package:
      name: millrace-cloud
    requirements:
      run:
        - ${{ pin_subpackage("millrace-aws", exact=True) }}
    about:
      summary: S3 and GCS for Millrace

  - package:
      name: millrace-kafka
    requirements:
      run:
        - ${{ pin_subpackage("millrace-core", exact=True) }}
        - librdkafka >=${{ librdkafka }},<3
    about:
      summary: Kafka for Millrace

  - package:
      name: millrace-msk
    requirements:
      run:
        - ${{ pin_subpackage("millrace-aws", exact=True) }}
        - ${{ pin_subpackage("millrace-kafka", exact=True) }}
    about:
      summary: Amazon MSK's login for Millrace

  - package:
      name: millrace-http
    requirements:
      run:
        - ${{ pin_subpackage("millrace-core", exact=True) }}
        - libcurl >=${{ libcurl }},<9
    about:
      summary: An HTTP client for Millrace

  - package:
      name: millrace-postgres
    requirements:
      run:
        - ${{ pin_subpackage("millrace-formats", exact=True) }}
        - libpq ~=${{ libpq }}
    about:
      summary: PostgreSQL for Millrace

  - package:
      name: millrace-messages
    requirements:
      run:
        - ${{ pin_subpackage("millrace-formats", exact=True) }}
        - ${{ pin_subpackage("millrace-http", exact=True) }}
        - libprotobuf ==${{ libprotobuf }}
        - nlohmann_json ==${{ nlohmann_json }}
        - snappy ==${{ snappy }}
        - libdeflate ~=${{ libdeflate }}
    about:
      summary: Avro, protobuf and the schema registry for Millrace

  - package:
      name: millrace-expansion
    requirements:
      run:
        - ${{ pin_subpackage("millrace-portable", exact=True) }}
        - ${{ pin_subpackage("millrace-formats", exact=True) }}
    about:
      summary: C++ transforms for Beam's Python and Java pipelines, and Java's transforms for Millrace
