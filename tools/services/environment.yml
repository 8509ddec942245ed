# Local stand-ins for cloud services, and the independent clients and readers that Millrace is tested against.
name: millrace-services
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - nodejs=22
  - boto3=1.43
  - moto=5.1
  - flask
  - flask-cors
  - postgresql=18
  - minio-server=2025.01
  - pyarrow=25
  - python-duckdb=1.5
  - pandas=3
  - polars=1
  - prometheus_client
  - selenium=4
  - h2=4
  - pip
  - pip:
      - cbor2==5.7.1
      - kafka-python==2.2.15
      - confluent-kafka[avro,protobuf]==2.14.0
      - psycopg==3.*
