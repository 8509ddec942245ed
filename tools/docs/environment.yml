# What `./dev docs` needs to build the manual's site, and to check its reference.
name: millrace-docs
channels:
  - conda-forge
  - nodefaults
dependencies:
  - mkdocs=1.6
  - mkdocs-material=9.7
  - doxygen=1.18
  - universal-ctags=6.2
