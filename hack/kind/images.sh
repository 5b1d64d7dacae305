# Functions that make images from programs, with no registry and no container engine. run.sh sources this.
# shellcheck shell=bash

containerd_version=v2.4.2
debian_release=bookworm
debian_packages=systemd,systemd-sysv,dbus,conntrack,iptables,nftables,iproute2,ethtool,kmod,libseccomp2,procps,runc,containernetworking-plugins,jq,curl,busybox-static
cache=$root/bin/kind

# add_program FOLDER PROGRAM PATH [ROOT] copies a program, and the libraries that it loads, from this machine or from another root.
add_program() {
  local from=${4:-} file
  install -D "$from$2" "$1$3"
  for file in $({ ${from:+chroot "$from"} ldd "$2" 2>/dev/null || true; } | grep -o '/[^ ]*'); do
    install -D "$from$(${from:+chroot "$from"} readlink -f "$file")" "$1$file"
  done
}

# pack FOLDER ENTRYPOINT NAME... turns a folder into FOLDER.tar, as docker save would write it. The entrypoint may be empty.
pack() {
  local folder=$1 entrypoint=${2:+\"$2\"} names
  shift 2
  names=$(printf '"%s",' "$@")
  mkdir "$folder.parts"
  tar -C "$folder" --owner=0 --group=0 --mode=a+rX -cf "$folder.parts/layer.tar" .
  cat >"$folder.parts/config.json" <<JSON
{"os": "linux", "architecture": "$(go env GOARCH)", "config": {"Entrypoint": [$entrypoint], "Env": ["PATH=/usr/local/bin:/bin"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$folder.parts/layer.tar" | cut -c-64)"]}}
JSON
  echo "[{\"Config\": \"config.json\", \"Layers\": [\"layer.tar\"], \"RepoTags\": [${names%,}]}]" >"$folder.parts/manifest.json"
  tar -C "$folder.parts" -cf "$folder.tar" manifest.json config.json layer.tar
  rm -r "$folder" "$folder.parts"
}

# fetch_parts fills the cache with what is slow to make.
fetch_parts() {
  debian=$cache/debian-$(cksum <<<"$debian_release $debian_packages" | cut -d' ' -f1)
  if [[ ! -d $debian ]]; then
    echo "Installing Debian into bin/kind/, which takes a few minutes the first time..."
    mkdir -p "$cache"
    rm -rf --one-file-system "$debian.new"
    # Its mounts end with it, however it ends.
    unshare --mount debootstrap --variant=minbase --include=$debian_packages $debian_release "$debian.new" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >"$cache/debootstrap.log" 2>&1 ||
      fail "debootstrap failed; see $cache/debootstrap.log"
    rm -rf "$debian.new"/var/cache/apt "$debian.new"/var/lib/apt/lists "$debian.new"/usr/share/{doc,locale,man}
    mv "$debian.new" "$debian"
  fi

  containerd=$cache/containerd-$containerd_version
  if [[ ! -d $containerd ]]; then
    echo "Building containerd, which takes a few minutes the first time..."
    CGO_ENABLED=0 GOBIN=$containerd.new go install -ldflags '-s -w' -tags no_btrfs,no_devmapper,no_zfs \
      github.com/containerd/containerd/v2/cmd/{containerd,containerd-shim-runc-v2,ctr}@$containerd_version
    mv "$containerd.new" "$containerd"
  fi

  # They are static because they run on Debian's C library, and use cgo so as to share the sandbox's compiled packages.
  local version programs=(kubectl kubeadm kubelet kube-proxy) stamp=k8s.io/component-base/version
  [[ -z ${KUBERNETES_BIN:-} ]] || programs=(kubectl)
  version=$(go -C "$root/e2e" list -m -f '{{.Version}}' k8s.io/kubernetes)
  IFS=v. read -r _ major minor _ <<<"$version"
  LDFLAGS="-s -w -X $stamp.gitVersion=$version -X $stamp.gitMajor=$major -X $stamp.gitMinor=$minor -linkmode=external -extldflags=-static" \
    "$root/hack/build.sh" "$root/e2e" "$cache/kubernetes/" "${programs[@]/#/k8s.io/kubernetes/cmd/}"
}

# kubernetes_images FOLDER makes the images that kubeadm asks for, and sets pause_image.
kubernetes_images() {
  local images=$1 names program
  names=$("$kubernetes/kubeadm" config images list --kubernetes-version "$kubernetes_version" 2>/dev/null)

  add_program "$images/control-plane" "$root/bin/controlplane" /usr/local/bin/etcd
  for program in kube-apiserver kube-controller-manager kube-scheduler; do
    if [[ -n ${KUBERNETES_BIN:-} ]]; then
      add_program "$images/control-plane" "$KUBERNETES_BIN/$program" /usr/local/bin/$program
    else
      ln -s etcd "$images/control-plane/usr/local/bin/$program"
    fi
  done
  # shellcheck disable=SC2046 # A name to a word.
  pack "$images/control-plane" "" $(grep -E 'etcd|apiserver|controller-manager|scheduler' <<<"$names")

  add_program "$images/kube-proxy" "$kubernetes/kube-proxy" /usr/local/bin/kube-proxy
  add_program "$images/kube-proxy" /usr/sbin/nft /usr/local/bin/nft "$debian"
  pack "$images/kube-proxy" "" "$(grep kube-proxy <<<"$names")"

  pause_image=$(grep pause <<<"$names")
  add_program "$images/pause" "$debian/bin/busybox" /bin/busybox
  printf '#!/bin/busybox sh\nexec /bin/busybox sleep inf\n' | install /dev/stdin "$images/pause/pause"
  pack "$images/pause" /pause "$pause_image"
}

# node_image makes $KIND_DIR/node.tar, the files of a node, after kind's own images/base/Dockerfile.
node_image() {
  local node=$KIND_DIR/node kubernetes=${KUBERNETES_BIN:-$cache/kubernetes} kubernetes_version pause_image
  kubernetes_version=$("$kubernetes/kubeadm" version -o short)
  cp -a "$debian" "$node"
  cp -r --no-preserve=mode "$(go -C "$root/e2e" list -m -f '{{.Dir}}' sigs.k8s.io/kind)/images/base/files/." "$root/hack/kind/node/." "$node"
  chmod +x "$node"/usr/local/bin/* "$node"/kind/bin/*
  cp "$containerd"/* "$node/usr/local/bin/"
  cp "$kubernetes"/{kubeadm,kubelet} "$cache/kubernetes/kubectl" "$node/usr/bin/"
  mkdir -p "$node"/{etc/kubernetes/manifests,opt/cni}
  ln -s /usr/lib/cni "$node/opt/cni/bin"
  echo "$kubernetes_version" >"$node/kind/version"
  kubernetes_images "$node/kind/images"

  # Debian's sysctls would reach the whole machine.
  rm -f "$node"/{usr/lib/sysctl.d,etc/systemd/system/*.wants,lib/systemd/system/{multi-user,local-fs,basic}.target.wants}/* \
    "$node"/lib/systemd/system/{sysinit.target.wants/systemd-tmpfiles-setup.service,sockets.target.wants/*{udev,initctl}*}
  echo ReadKMsg=no >>"$node/etc/systemd/journald.conf"
  chroot "$node" systemctl --quiet enable kubelet containerd undo-mount-hacks prepare-node
  chroot "$node" systemctl --quiet mask systemd-binfmt systemd-pstore systemd-modules-load getty.target
  # Lowering an OOM score takes a capability that root may lack.
  sed -i "s|sandbox_image = .*|sandbox_image = \"$pause_image\"|; s|restrict_oom_score_adj = false|restrict_oom_score_adj = true|" "$node/etc/containerd/config.toml"
  "$containerd/ctr" oci spec | chroot "$node" jq 'del(.process.rlimits)' >"$node/etc/containerd/cri-base.json"
  tar -C "$node" -cf "$node.tar" .
  rm -rf "$node"
}

# busybox_image FOLDER NAME stands in for the one in the registry.
busybox_image() {
  add_program "$1" "$debian/bin/busybox" /bin/busybox
  chroot "$1" /bin/busybox --install -s /bin
  pack "$1" "" "$2"
}
