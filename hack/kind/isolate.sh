#!/usr/bin/env bash
# Usage: isolate.sh COMMAND...
# Runs a command where podman has a store, a network and cgroups of its own, and no way out.
# When the command ends so does every container, and all that they wrote is in $KIND_DIR.
# Each stage enters namespaces, and calls the script again for the next.
set -euo pipefail
hierarchies=$KIND_DIR/hierarchies

enter_cgroups() {
  findmnt --list --noheadings --types cgroup,cgroup2 --output FSTYPE,TARGET,FS-OPTIONS | sed 's/,release_agent=[^,]*//' >"$hierarchies"
  while read -r type target options; do
    # Under v1 we stay within the caller's limits. Under v2 its cgroup has processes, and so can hand on no controller.
    parent=$(awk -F: -v options=",$options," '$2 != "" && index(options, "," $2 ",") {print $3}' /proc/self/cgroup)
    [[ -d $target$parent ]] || parent=
    cgroup=$target${parent%/}/computeclass-kind-$$
    mkdir "$cgroup"
    echo "$cgroup" >>"$KIND_DIR/cgroups"
    if [[ $type == cgroup && -e $cgroup/cpuset.cpus ]]; then
      for file in cpuset.cpus cpuset.mems; do cat "$cgroup/../$file" >"$cgroup/$file"; done
    fi
    echo $$ >"$cgroup/cgroup.procs"
  done <"$hierarchies"
  STAGE=enter_namespaces exec unshare --cgroup "$0" "$@"
}

enter_namespaces() {
  # For the same reason, ours must have none.
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    mkdir "/sys/fs/cgroup/computeclass-kind-$$/init"
    echo $$ >"/sys/fs/cgroup/computeclass-kind-$$/init/cgroup.procs"
  fi
  STAGE=run KIND_ENTER="nsenter --target $$ --net" exec unshare --mount --net --pid --uts --ipc --kill-child --mount-proc "$0" "$@"
}

run() {
  ip link set lo up
  mount -t sysfs sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r type target options; do
    mkdir -p "$target"
    mount -t "$type" -o "$options" "$type" "$target"
  done <"$hierarchies"
  for folder in /run /dev/shm; do mount -t tmpfs tmpfs $folder; done
  mount --make-rshared /

  export CONTAINERS_CONF=$KIND_DIR/containers.conf CONTAINERS_STORAGE_CONF=$KIND_DIR/storage.conf
  cat >"$CONTAINERS_STORAGE_CONF" <<CONF
[storage]
driver = "overlay"
graphroot = "$KIND_DIR/storage"
runroot = "/run/containers/storage"
CONF
  cat >"$CONTAINERS_CONF" <<CONF
[containers]
log_driver = "k8s-file"
pids_limit = 0
# Raising a hard limit takes a capability that root may lack.
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=$(ulimit -Hu | sed s/unlimited/-1/):$(ulimit -Hu | sed s/unlimited/-1/)"]
# The gateway of the first network, where podman answers for the nodes' names.
dns_servers = ["10.89.0.1"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
image_copy_tmp_dir = "$KIND_DIR"
[network]
network_backend = "netavark"
network_config_dir = "$KIND_DIR/networks"
CONF
  echo "Importing the node image..."
  podman import --quiet --change 'ENTRYPOINT ["/usr/local/bin/entrypoint", "/sbin/init"]' --change 'STOPSIGNAL SIGRTMIN+3' \
    --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' "$KIND_DIR/node.tar" "$KIND_NODE_IMAGE" >/dev/null
  rm "$KIND_DIR/node.tar"
  # The first process inherits every orphan, and a shell reaps them.
  "$@"
}

"${STAGE:-enter_cgroups}" "$@"
