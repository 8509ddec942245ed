# What Beam's runners are fetched with and run on.
name: millrace-runners
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pip
  - openjdk=17
  - maven=3.9
  - go-nocgo=1.26
