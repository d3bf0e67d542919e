name: Nightly campaign

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      time:
        description: How long each shard runs
        default: 60m

permissions:
  contents: read

# Debian has MLIR 22, and Ubuntu's runners do not.
jobs:
  build:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    env:
      CCACHE_DIR: /tmp/ccache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            /usr/local/cargo/registry
            /tmp/ccache
            target
          key: build-${{ hashFiles('Cargo.lock', 'Cargo.toml', 'oracles/build.rs') }}
          restore-keys: build-
      - run: ci/setup
      - run: cargo build --release --locked
      - uses: actions/upload-artifact@v4
        with:
          name: program
          path: target/release/spvtrip
          retention-days: 1

  shard:
    needs: build
    runs-on: ubuntu-latest
    container: debian:bookworm
    strategy:
      fail-fast: false
      matrix:
        index: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: program
          path: target/release
      - run: chmod +x target/release/spvtrip && ci/setup
      - run: ci/nightly shard night "$GITHUB_RUN_ID" "$SHARD" --time "$TIME"
        env:
          SHARD: ${{ matrix.index }}/${{ strategy.job-total }}
          TIME: ${{ inputs.time || '60m' }}
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.index }}
          path: night/shard-${{ matrix.index }}/campaign.json
          retention-days: 1
        if: always()
    # A lost shard is named in the merge's report, and is no reason to fail the night.
    continue-on-error: true

  merge:
    needs: shard
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: program
          path: target/release
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: night
      - uses: actions/cache/restore@v4
        with:
          path: last-night
          key: night-${{ github.run_id }}
          restore-keys: night-
      - name: Merge, and compare with last night
        run: |
          chmod +x target/release/spvtrip
          baseline=()
          if [ -f last-night/campaign.json ]; then baseline=(--baseline last-night); fi
          ci/nightly merge night "${baseline[@]}" >/dev/null
        env:
          # A new fault in another project's release is listed, but nothing here broke it.
          SPVTRIP_OWN_TARGETS: builtin
      - name: Write the job summary
        id: summary
        if: always() && hashFiles('night/merged/summary.md') != ''
        run: |
          cat night/merged/summary.md >>"$GITHUB_STEP_SUMMARY"
          mkdir -p last-night && cp night/merged/campaign.json last-night/
      - uses: actions/cache/save@v4
        if: always() && steps.summary.outcome == 'success'
        with:
          path: last-night
          key: night-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: always() && steps.summary.outcome == 'success'
        with:
          name: report
          path: night/merged
