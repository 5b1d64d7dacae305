# Usage, in a node that has not joined yet: size.sh CPUS KIBIBYTES KUBELET_FLAGS
# Makes the node look as large as its pool says. The kubelet then reports and admits by that size.
set -euo pipefail

sed "s/^MemTotal:.*/MemTotal: $2 kB/" /proc/meminfo >/kind/meminfo
mount --bind /kind/meminfo /proc/meminfo

mount -t tmpfs tmpfs /sys/devices/system
cd /sys/devices/system
mkdir cpu
echo "0-$(($1 - 1))" >cpu/online
eval mkdir -p "node/node0/cpu{0..$(($1 - 1))}/topology"
echo "Node 0 MemTotal: $2 kB" >node/node0/meminfo
for ((cpu = 0; cpu < $1; cpu++)); do
  echo $cpu >node/node0/cpu$cpu/topology/core_id
  echo 0 >node/node0/cpu$cpu/topology/physical_package_id
done

flags=$(</etc/default/kubelet)
echo "$flags $3" >/etc/default/kubelet
