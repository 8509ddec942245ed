# Builds the Renoir peer. GCC compiles its allocator, and links.
name: millrace-rust
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rust=1.96
  - gcc
