# Copy this into .gitlab-ci.yml, and set the CI/CD variable FAULTWRIGHT_SOURCE to a path
# or a git+https:// URL of Faultwright's source.
scenarios:
  image: python:3.12
  timeout: 30m
  script:
    - pip install "${FAULTWRIGHT_SOURCE:?}"
    - faultwright run scenarios --junit report.xml --workdir evidence
  artifacts:
    when: always
    paths: [evidence]
    reports:
      junit: report.xml
