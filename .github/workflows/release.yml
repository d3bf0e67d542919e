name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  # The archive needs no newer glibc than this image has.
  archive:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*' && apt-get -qq update && apt-get -qq install -y jq
      - run: ci/test-install
      - run: cargo build --release --locked
      - name: The tag is the version, which cargo binstall counts on
        run: test "$(target/release/spvtrip --version)" = "spvtrip ${GITHUB_REF_NAME#v}"
      - run: ci/test-archive "$(ci/package target/release/spvtrip dist)"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  publish:
    needs: archive
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes 'CHANGELOG.md lists the changes.'
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
