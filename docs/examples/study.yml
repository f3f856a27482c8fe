# Copy to .github/workflows/study.yml in your study. See docs/team.md.
name: study
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  repro:
    runs-on: ubuntu-latest
    env:
      # Without this secret, the run is logged to a store that goes with the runner.
      MLFLOW_TRACKING_URI: ${{ secrets.MLFLOW_TRACKING_URI }}
      # reports/summary.md says what changed since this commit.
      EQUIPOISE_BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Equipoise and your DVC remote's plug-in
        run: pip install -r requirements.txt
      - name: Fetch the input
        # Give this step your DVC remote's credentials, under `env`.
        run: if [ -d data/raw ]; then dvc pull --recursive data/raw; fi
      - name: Run the study; a withheld estimate fails the check
        run: dvc repro
      - name: Show what changed
        if: always()
        run: |
          if [ -f reports/summary.md ]; then cat reports/summary.md >> "$GITHUB_STEP_SUMMARY"; fi
          dvc metrics diff --md "$EQUIPOISE_BASE" >> "$GITHUB_STEP_SUMMARY"
      - name: Post the summary
        # The token of a pull request from a fork may not comment.
        if: always() && !github.event.pull_request.head.repo.fork
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          summary=reports/summary.md
          if [ ! -f "$summary" ]; then
            summary="$RUNNER_TEMP/summary.md"
            echo "The study did not run to its report. See the log of this check." > "$summary"
          fi
          gh pr comment "$NUMBER" --body-file "$summary" --edit-last --create-if-none
