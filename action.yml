name: benchctl
description: Measures a pull request against its base, comments with the verdicts, and fails on a regression.
inputs:
  arguments:
    description: What follows `benchctl ab`, where the project's config does not say it. No shell reads it.
    default: ""
  base:
    description: The revision to compare with. The default is the pull request's base, or else HEAD~1.
    default: ""
  name:
    description: Tells this step's comment and cache from those of other steps, as in a matrix.
    default: benchmarks
  token:
    description: For the comment. If it is empty, there is only the job's summary.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - uses: actions/cache/restore@v5
      id: builds
      with:
        path: ${{ runner.temp }}/benchctl-cache/builds
        key: benchctl-${{ runner.os }}-${{ runner.arch }}-${{ inputs.name }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: benchctl-${{ runner.os }}-${{ runner.arch }}-${{ inputs.name }}-
    - shell: bash
      run: python -I "$GITHUB_ACTION_PATH/scripts/action.py"
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        BASE: ${{ inputs.base }}
        NAME: ${{ inputs.name }}
        GH_TOKEN: ${{ inputs.token }}
    # Under pull_request_target the cache is the base branch's, which a stranger's build must not write to.
    - if: ${{ !cancelled() && github.event_name != 'pull_request_target' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/benchctl-cache/builds
        key: ${{ steps.builds.outputs.cache-primary-key }}
