# Copy to .github/workflows/release.yml, and change the lines marked CHANGE.
# In the repository's settings, make the environments `staging` and `production`, and let only main deploy to each.
# Let each AWS role trust only its own: repo:YOUR-ORG/YOUR-REPO:environment:staging, or :environment:production.
name: release

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      without_comparing:
        description: Do not compare with the last release
        type: boolean

permissions:
  contents: read

concurrency: release-${{ github.ref }}

defaults:
  run:
    shell: bash # with pipefail

env:
  # CHANGE: where your copy of pytest-tpf is, and the tag or commit to use.
  PYTEST_TPF: git+https://github.com/YOUR-ORG/pytest-tpf@COMMIT

jobs:
  # Maven's plugins and the app's dependencies run here, so this job can assume no AWS role.
  build:
    if: github.ref == 'refs/heads/main' # a run by hand may be of any branch
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "21"
          cache: maven
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "pytest-tpf @ $PYTEST_TPF"

      # CHANGE: the last four switches are those of TPF's search example. They put the HTTP bridge,
      # quarkus-amazon-lambda-http, in the zip, without which no function answers at a URL.
      - name: Build
        run: >
          ./mvnw --batch-mode clean verify
          -Dtpf.build.platform=FUNCTION -Dtpf.build.transport=REST
          -Dtpf.build.lambda.scope=test -Dtpf.build.lambda.http.scope=compile
          -Dpipeline.function.httpBridge.arg=-Apipeline.function.httpBridge=true
          -Dquarkus.profile=lambda-modular

      - name: Judge function.zip
        run: pytest --tpf-target=. --tpf-report=tpf/zip

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: zip-report
          path: tpf/zip/
          overwrite: true
      - uses: actions/upload-artifact@v4
        with:
          name: zips
          path: "**/target/function.zip"
          if-no-files-found: error
          overwrite: true

  staging:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 30
    environment: staging
    permissions:
      actions: read # to fetch the last release's reports
      contents: read
      id-token: write # to assume the AWS role
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "pytest-tpf @ $PYTEST_TPF"

      # Only the zips are taken, so that the build cannot replace a file that runs here.
      - uses: actions/download-artifact@v5
        with:
          name: zips
          path: ${{ runner.temp }}/zips
      - name: Put each zip where the build had it
        working-directory: ${{ runner.temp }}/zips
        run: find . -type f -path '*/target/function.zip' -exec cp --parents -t "$GITHUB_WORKSPACE" {} +
      - uses: actions/download-artifact@v5
        with:
          name: zip-report
          path: tpf/zip

      # The production job leaves the artifact `released`. The list has no set order, and includes those of forks.
      - name: Fetch the last release's reports
        if: ${{ !inputs.without_comparing }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          last=$(gh api --paginate "repos/$GITHUB_REPOSITORY/actions/artifacts?name=released&per_page=100" |
            jq --slurp '[.[].artifacts[] | select(.workflow_run
              | .head_branch == "main" and .head_repository_id == .repository_id)]
              | max_by(.created_at) | select(.expired == false) | .workflow_run.id')
          if [ -z "$last" ]; then
            echo "::error::No release has left reports, or they have expired. Run this by hand, without comparing."
            exit 1
          fi
          gh run download "$last" --name=released --dir=last-release
          echo "AGAINST=last-release/staging" >> "$GITHUB_ENV"

      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.STAGING_ROLE_ARN }} # CHANGE
          aws-region: eu-west-1 # CHANGE
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      # CHANGE: the folder. Name the outputs after the steps, as in crawl_source_function_url.
      - name: Deploy to staging
        run: |
          terraform -chdir=terraform init -input=false
          terraform -chdir=terraform apply -input=false -auto-approve
          terraform -chdir=terraform output -json > outputs.json

      - name: Judge the URLs, and compare them with the last release
        run: pytest --tpf-target=outputs.json --tpf-report=tpf/staging ${AGAINST:+"--tpf-against=$AGAINST"}

      # CHANGE: one --artifact for each function.zip.
      - name: Gate
        run: pytest-tpf gate tpf/zip tpf/staging --artifact=target/function.zip --target=outputs.json

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: tpf-reports
          path: tpf/
          overwrite: true

  production:
    needs: staging
    runs-on: ubuntu-latest
    environment: production
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: tpf-reports
          path: tpf
      - run: echo "The gate passed. Release the artifact named zips here." # CHANGE
      - name: Keep the reports, for the next release to be compared with
        uses: actions/upload-artifact@v4
        with:
          name: released
          path: tpf/
          overwrite: true
