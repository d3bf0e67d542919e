# For your own repository: red if the pull request breaks what its base handles.
name: spvtrip
on: pull_request
permissions:
  contents: read
jobs:
  regressions:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # HEAD is the pull request merged into its base, which is HEAD^.
          persist-credentials: false
      - uses: OWNER/spvtrip@v0.1.0
        with:
          base: HEAD^
          build: |
            python3 utils/git-sync-deps
            cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release && ninja -C build spirv-opt
          target: spirv-opt:{dir}/build/tools/spirv-opt
          time: 2m
