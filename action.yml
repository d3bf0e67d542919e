name: spvtrip
description: Tests a SPIR-V serializer, optimizer or translator with random modules, alone or against its base commit

inputs:
  target:
    description: As `spvtrip run --target` takes it. `{dir}` stands for the checkout that was built
    required: true
  build:
    description: Bash commands that build the tool. They run in the checkout, and in that of the base
    default: ""
  base:
    description: A commit to compare against. Only what it handles and the head does not is then a finding
    default: ""
  against:
    description: The base's target, if it is not `target` with another `{dir}`. The base is built in `spvtrip-base`
    default: ""
  time:
    description: How long the campaign runs
    default: 2m
  args:
    description: More flags for `spvtrip run`. Quotes keep words together, and nothing is expanded
    default: ""
  version:
    description: The release of spvtrip to download, such as v0.1.0. By default, the ref in `uses`; one that is no release is compiled
    default: ""
  artifact:
    description: The name under which the campaign's folder is uploaded
    default: spvtrip

# Inputs reach the script only as variables, so none is ever read as code. `build` is meant to be.
runs:
  using: composite
  steps:
    - name: Install spvtrip
      shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/action" install'
      env:
        INPUT_VERSION: ${{ inputs.version || github.action_ref }}
        RELEASES: ${{ github.server_url }}/${{ github.action_repository }}/releases/download
    - name: Build, and run a campaign
      shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/action" run'
      env:
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_TIME: ${{ inputs.time }}
        INPUT_ARGS: ${{ inputs.args }}
    - name: Upload the report
      if: always()
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: spvtrip-out/action
        if-no-files-found: ignore
