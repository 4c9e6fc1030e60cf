name: benchctl
description: Measures a pull request against its base, comments with the verdicts, and fails on a regression.
inputs:
  arguments:
    description: What follows `benchctl ab`, such as `benchmarks/ --threshold 5%`. No shell reads it.
    required: true
  base:
    description: The revision to compare with. The default is the first parent of the merge commit.
    default: HEAD~1
  name:
    description: Tells this step's comment from those of other steps, as in a matrix.
    default: benchmarks
  token:
    description: For the comment. If it is empty, there is only the job's summary.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - shell: bash
      run: python -m pip install --quiet "$GITHUB_ACTION_PATH"
    - shell: bash
      run: python "$GITHUB_ACTION_PATH/scripts/gate.py"
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        BASE: ${{ inputs.base }}
        NAME: ${{ inputs.name }}
        NUMBER: ${{ github.event.pull_request.number }}
        GH_TOKEN: ${{ inputs.token }}
