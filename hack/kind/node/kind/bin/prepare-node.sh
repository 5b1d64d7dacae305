#!/bin/bash
# Does at boot what the stock image has kindnet and its own build for.
set -euo pipefail

# The node with address a.b.c.N has the pods 10.244.N.0/24, so every route is known before any other node exists.
address=$(ip -4 -json address show eth0 | jq -r '.[0].addr_info[0].local')
network=${address%.*} own=${address##*.}
for other in {2..254}; do
  ((other == own)) || echo "route replace 10.244.$other.0/24 via $network.$other"
done | ip -batch -
echo 1 >/proc/sys/net/ipv4/ip_forward
mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/10-pods.conflist <<JSON
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {
  "type": "host-local", "dataDir": "/run/cni-ipam", "ranges": [[{"subnet": "10.244.$own.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]
}}]}
JSON

for archive in /kind/images/*.tar; do
  # It is large, and a worker runs none of it.
  [[ $archive != */control-plane.tar || $HOSTNAME == *-control-plane ]] || continue
  ctr --namespace=k8s.io images import --local "$archive"
done
