#!/usr/bin/env bash
# Usage: build.sh MODULE_DIR OUTPUT PACKAGE...
# Runs go build, and shows how far it is when there is much to compile. LDFLAGS goes to the linker.
set -euo pipefail
dir=$1 output=$2
shift 2
cd "$dir"
log=$(mktemp)
trap 'rm -f "$log"' EXIT

total=$(go list -deps -f '{{if .Stale}}{{.ImportPath}}{{end}}' "$@" 2> >(sed '/^go: downloading/d' >&2) | wc -l)
done=0 shown=$SECONDS
if ((total > 50)); then
  echo "Compiling $((total)) packages for $*"
fi
go build -v -ldflags "${LDFLAGS:-}" -o "$output" "$@" 2>&1 | tee "$log" | while read -r _; do
  done=$((done + 1))
  if ((SECONDS - shown >= 10 && done < total)); then
    shown=$SECONDS
    printf '  %3d%%  %d of %d, after %dm%02ds\n' $((100 * done / total)) "$done" "$total" $((SECONDS / 60)) $((SECONDS % 60))
  fi
done || {
  # What is not a package's name is the compiler's complaint.
  grep ' ' "$log" >&2
  exit 1
}
