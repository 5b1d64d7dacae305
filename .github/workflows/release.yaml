name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  ci:
    uses: ./.github/workflows/ci.yaml
  release:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ github.ref_name }}
      # An attestation would make each image a list, and lists cannot be joined into one.
      BUILDX_NO_DEFAULT_ATTESTATIONS: "1"
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - uses: actions/setup-go@v6
      with: {go-version: "1.26", check-latest: true, cache: false}
    - uses: azure/setup-helm@v4
      with: {version: v4.2.4}
    - run: sudo apt-get update && sudo apt-get install --yes gcc-aarch64-linux-gnu
    - name: Name the registry
      run: echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"
    - run: make dist images
    - name: Push the images and the chart
      env:
        TOKEN: ${{ github.token }}
      run: |
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        make push
    - name: Publish the release
      env:
        GH_TOKEN: ${{ github.token }}
      run: gh release create "$VERSION" dist/release/* --verify-tag --generate-notes --prerelease=${{ contains(github.ref_name, '-') }}
