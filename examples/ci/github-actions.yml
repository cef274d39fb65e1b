# Copy this to .github/workflows/, and set the repository variable FAULTWRIGHT_SOURCE to a path
# or a git+https:// URL of Faultwright's source.
name: Scenarios
on: [push, pull_request]

permissions:
  contents: read

jobs:
  scenarios:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "${FAULTWRIGHT_SOURCE:?}"
        env:
          FAULTWRIGHT_SOURCE: ${{ vars.FAULTWRIGHT_SOURCE }}
      - run: faultwright run scenarios --junit report.xml --workdir evidence --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: junit-report
          path: |
            report.xml
            evidence
