# For your own repository: red on a fault that neither spvtrip nor tests/corpus knows.
name: spvtrip nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  campaign:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/spvtrip@v0.1.0
        with:
          build: |
            python3 utils/git-sync-deps && mkdir -p tests/corpus
            cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release && ninja -C build spirv-opt
          target: spirv-opt:{dir}/build/tools/spirv-opt
          time: 1h
          args: --known tests/corpus
