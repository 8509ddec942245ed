# The manual's site, which `./dev docs` builds. tools/docs/hooks.py adds the home page and the reference.
site_name: Millrace
site_description: Apache Beam for C++
site_dir: build/site
dev_addr: 127.0.0.1:8000
use_directory_urls: false
hooks: [tools/docs/hooks.py]
watch: [README.md, include]

# A broken link or anchor fails the build, and so does a page that `nav` lacks.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  custom_dir: tools/docs/theme
  font: false  # The theme's fonts would come from another host.
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight, toc.integrate]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}
extra_css: [manual.css]
extra:
  generator: false

plugins:
  - search:
      # C++'s punctuation separates words, and an underscore does not. So `with_failures` finds `Map(f).with_failures()`.
      separator: '[\s\-,:;!=\[\]()"/.<>&*{}|]+'

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Start:
      - Home: index.md
      - Install: install.md
      - Tutorial: tutorial.md
      - Concepts: concepts.md
      - Coming from Beam: from-beam.md
      - Coming from Spark Streaming: spark-streaming.md
      - Limits: limits.md
      - Changelog: repository/CHANGELOG.md
  - Write a job:
      - guide.md
      - transforms.md
      - options.md
      - streaming.md
      - state.md
      - time-joins.md
      - patterns.md
      - async.md
      - http.md
      - sketches.md
      - decimals.md
      - testing.md
      - embedding.md
  - Read and write:
      - connectors.md
      - files.md
      - formats.md
      - parquet.md
      - avro.md
      - object-stores.md
      - kafka.md
      - kinesis.md
      - messages.md
      - postgres.md
      - sources.md
      - transactional-sinks.md
      - other-languages.md
  - Run it:
      - deploying.md
      - operating.md
      - checkpoints.md
      - rollback.md
      - command.md
      - runners.md
      - dataflow.md
  - Reference:
      - All names: reference.md
  - Inside:
      - architecture.md
      - glossary.md
      - checkpoint-format.md
      - building.md
      - benchmarks.md
      - batch.md
      - nexmark.md
