#!/usr/bin/env bash
# Usage: release.sh dist|images|push
# The Makefile sets the variables, and docs/install.md explains them.
set -euo pipefail
cd "$(dirname "$0")/.."

module=github.com/computeclass/computeclass
dist=$PWD/dist
images=(computeclass computeclass-agent)

fail() {
  echo "error: $*" >&2
  exit 1
}

need() { command -v "$1" >/dev/null || fail "$1 is not installed; $2"; }

# Usage: compile OS ARCH OUTPUT PACKAGE...
compile() {
  # With these tags only go-nvml needs cgo, so programs with and without it share their compiled packages.
  GOOS=$1 GOARCH=$2 GOFLAGS="${GOFLAGS:-} -trimpath -tags=netgo,osusergo" \
    LDFLAGS="-s -w -X $module/internal/version.stamped=$VERSION ${LDFLAGS:-}" hack/build.sh . "$3/" "${@:4}"
}

fresh() { rm -rf "$1" && mkdir -p "$1"; }

archive() {
  local os=$1 arch=$2 stage=$dist/cli/$1_$2
  local file=$dist/release/computeclass_${VERSION#v}_$1_$2
  fresh "$stage"
  CGO_ENABLED=0 compile "$os" "$arch" "$stage" ./cmd/computeclass
  cp LICENSE "$stage"
  if [[ $os == windows ]]; then
    cp "$stage/computeclass.exe" "$stage/kubectl-computeclass.exe"
  else
    ln -s computeclass "$stage/kubectl-computeclass"
    ln -s computeclass "$stage/kubectl_complete-computeclass"
  fi
  (cd "$stage" && tar --create --gzip --owner=0 --group=0 --file "$file.tar.gz" -- *)
}

dist() {
  need "$HELM" "it packages the chart"
  fresh "$dist/release"
  for platform in $CLI_PLATFORMS; do archive "${platform%/*}" "${platform#*/}"; done

  # The packaged chart names the images that are pushed with it.
  fresh "$dist/chart"
  cp -RL charts/computeclass "$dist/chart"
  sed "s|repository: ghcr.io/computeclass/|repository: $REGISTRY/|" charts/computeclass/values.yaml >"$dist/chart/computeclass/values.yaml"
  "$HELM" package "$dist/chart/computeclass" --version "${VERSION#v}" --app-version "$VERSION" --destination "$dist/release"
  (cd "$dist/release" && sha256sum -- *.tar.gz *.tgz >checksums.txt && cat checksums.txt)
}

# Usage: compiler ARCH
compiler() {
  if [[ $(go env GOHOSTOS)/$(go env GOHOSTARCH) == "linux/$1" ]]; then
    go env CC
    return
  fi
  case $1 in
  amd64) echo x86_64-linux-gnu-gcc ;;
  arm64) echo aarch64-linux-gnu-gcc ;;
  *) fail "ARCHS has $1; valid choices: amd64, arm64" ;;
  esac
}

images() {
  local arch cc stage image toolkit=github.com/NVIDIA/nvidia-container-toolkit
  need "$ENGINE" "set ENGINE to docker or podman"
  for arch in $ARCHS; do
    cc=$(compiler "$arch") stage=$dist/images/$arch
    need "$cc" "the agent needs it for $arch; install it, or leave that out of ARCHS"
    fresh "$stage"
    CGO_ENABLED=0 compile linux "$arch" "$stage" ./cmd/computeclass-controller ./cmd/computeclass-feed
    CGO_ENABLED=1 CC=$cc compile linux "$arch" "$stage" ./cmd/computeclass-agent
    # The hook runs on the host, whose C library may be any. It links NVML's bindings, but calls none.
    CGO_ENABLED=1 CC=$cc LDFLAGS="-extldflags=-static -X $toolkit/internal/info.version=$(go list -m -f '{{.Version}}' $toolkit)" \
      compile linux "$arch" "$stage" $toolkit/cmd/nvidia-cdi-hook
    mkdir "$stage/licenses"
    install -m 644 LICENSE "$stage/licenses/computeclass"
    install -m 644 "$(go list -m -f '{{.Dir}}' $toolkit)/LICENSE" "$stage/licenses/nvidia-container-toolkit"
    for image in "${images[@]}"; do
      "$ENGINE" build --file Dockerfile --target "$image" --platform "linux/$arch" --tag "$REGISTRY/$image:$VERSION-$arch" \
        ${BASE:+--build-arg "BASE=$BASE"} ${AGENT_BASE:+--build-arg "AGENT_BASE=$AGENT_BASE"} \
        --label "org.opencontainers.image.version=$VERSION" --label "org.opencontainers.image.source=https://$module" \
        --label org.opencontainers.image.licenses=Apache-2.0 "$stage"
    done
  done
}

push() {
  local image arch parts chart=$dist/release/computeclass-${VERSION#v}.tgz
  [[ -f $chart ]] || fail "there is no $chart; run make dist images with this VERSION first"
  for image in "${images[@]}"; do
    parts=()
    for arch in $ARCHS; do
      "$ENGINE" push "$REGISTRY/$image:$VERSION-$arch"
      parts+=("$REGISTRY/$image:$VERSION-$arch")
    done
    "$ENGINE" manifest rm "$REGISTRY/$image:$VERSION" >/dev/null 2>&1 || true
    "$ENGINE" manifest create "$REGISTRY/$image:$VERSION" "${parts[@]}"
    "$ENGINE" manifest push "$REGISTRY/$image:$VERSION"
  done
  # Last, so that no chart names an image that is missing.
  "$HELM" push "$chart" "oci://$REGISTRY/charts"
}

[[ $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] || fail "VERSION is $VERSION, and must look like v1.2.3 or v1.2.3-rc.1"
case ${1:-} in
dist | images | push) "$1" ;;
*) fail "usage: release.sh dist|images|push" ;;
esac
