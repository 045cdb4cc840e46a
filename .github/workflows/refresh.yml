# This needs "Allow GitHub Actions to create and approve pull requests", under Settings, Actions,
# General. Without it the branch is pushed, and the last step fails.
name: Refresh the built-in digests

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

jobs:
  refresh:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/refresh-built-in
      - run: cargo test --locked --lib
      - name: Propose the change, for a person to review
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git diff --quiet && exit
          git switch -c refresh-built-in
          git -c user.name='github-actions[bot]' \
            -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit -am 'Refresh the built-in digests'
          git push --force origin refresh-built-in
          if [[ -z $(gh pr list --head refresh-built-in) ]]; then gh pr create --fill; fi
