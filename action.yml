name: certflight
description: Runs a gate of certflight from a released binary, and adds its report to the job's summary
inputs:
  arguments:
    description: The command and its flags, split at white space, as in "analyze fullchain.pem --fail-on warning --markdown"
    required: true
  version:
    description: The tag of the release. By default, the one that this action is used at
    required: false
runs:
  using: composite
  steps:
    - shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        REPOSITORY: ${{ github.action_repository || github.repository }}
        TAG: ${{ inputs.version || github.action_ref }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/release/gate"'
