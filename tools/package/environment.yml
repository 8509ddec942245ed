# What `./dev package` makes conda packages with.
name: millrace-package
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rattler-build=0.63
  - patchelf=0.19
