# Turns an issue or a task into a pull request. Written by `cinch cloud init`; yours to edit.
#
# The steps read an issue's or a task's text from the event's file. Keep that text out of
# `run:` and `env:`, and give the job `work` no token that can write.
name: cinch
run-name: ${{ github.event.issue && format('#{0} {1}', github.event.issue.number, github.event.issue.title) || inputs.title || 'A task' }}

on:
  issues:
    types: [labeled]
  issue_comment:
    types: [created]
  workflow_dispatch:
    inputs:
      task:
        description: What to do
        type: string
        required: true
      title:
        description: The title of the run and of its pull request
        type: string
      log:
        description: Upload the session's log, for all who can read this repository
        type: boolean
        default: false

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  # Decides whether a maintainer has asked. The condition only saves starting a runner.
  accept:
    if: >-
      github.event.sender.type == 'User' && !github.event.issue.pull_request && (
      github.event_name == 'workflow_dispatch' || github.event.label.name == 'cinch' ||
      startsWith(github.event.comment.body, '@cinch') || startsWith(github.event.comment.body, '/cinch'))
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      issues: write
    outputs:
      accepted: ${{ steps.accept.outputs.accepted }}
      log: ${{ steps.accept.outputs.log }}
    steps:
      - &install
        name: Install cinch
        env:
          CINCH_ARCHIVE_URL: ${{ vars.CINCH_ARCHIVE_URL }}
          CINCH_ARCHIVE_SHA256: ${{ vars.CINCH_ARCHIVE_SHA256 }}
        run: |
          : "${CINCH_ARCHIVE_URL:?set this repository variable}" "${CINCH_ARCHIVE_SHA256:?set this repository variable}"
          cd "$(mktemp -d "$RUNNER_TEMP/cinch-bin.XXXXXX")"
          curl --fail --silent --show-error --location --retry 3 --output archive --url "$CINCH_ARCHIVE_URL"
          sha256sum --check <<<"$CINCH_ARCHIVE_SHA256  archive"
          tar -xzf archive
          pwd >>"$GITHUB_PATH"
      - name: Check who asks
        id: accept
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: cinch-cloud job accept

  # Runs the agent, which has the model's key and can write nothing on GitHub.
  work:
    needs: accept
    if: needs.accept.outputs.accepted == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    concurrency:
      group: cinch-${{ github.event.issue.number || github.run_id }}
    permissions:
      contents: read
    steps:
      - *install
      - name: Prepare the sandbox
        if: vars.CINCH_SANDBOX != 'off'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq -y bubblewrap
          sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
          bwrap --unshare-all --ro-bind / / true
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      # Install the project's tools and dependencies here: the sandbox has no network.

      - name: Run the agent
        env:
          CINCH_MODEL: ${{ vars.CINCH_MODEL }}
          CINCH_VERIFY: ${{ vars.CINCH_VERIFY }}
          CINCH_SANDBOX: ${{ vars.CINCH_SANDBOX }}
          CINCH_MAX_TOKENS: ${{ vars.CINCH_MAX_TOKENS }}
          CINCH_MAX_COST: ${{ vars.CINCH_MAX_COST }}
          OPENAI_BASE_URL: ${{ vars.OPENAI_BASE_URL }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
        # With exec, no shell stays behind with the keys. Flags for `cinch run` may follow a --.
        run: exec cinch-cloud job work --time 45m
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: cinch-result
          path: ${{ runner.temp }}/cinch-result
          if-no-files-found: error
          retention-days: 7
          overwrite: true
      - if: always() && needs.accept.outputs.log == 'true'
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: cinch-log
          path: ${{ runner.temp }}/cinch-log
          retention-days: 7
          overwrite: true

  # Pushes the patch and reports. It has no agent and no model's key, and checks nothing out.
  publish:
    needs: [accept, work]
    if: always() && needs.accept.outputs.accepted == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      issues: write
      pull-requests: write
    steps:
      - if: needs.work.result == 'success'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true # the last step reports it
        with:
          name: cinch-result
          path: ${{ runner.temp }}/cinch-result
      - *install
      - name: Open the pull request
        env:
          GITHUB_TOKEN: ${{ github.token }}
          WORK_RESULT: ${{ needs.work.result }}
        run: cinch-cloud job publish
