# Usage, in a node that has not joined yet: size.sh CPUS KIBIBYTES KUBELET_FLAGS
# Makes the node look as large as its pool says. The kubelet then reports and admits by that size.
set -euo pipefail

sed "s/^MemTotal:.*/MemTotal: $2 kB/" /proc/meminfo >/kind/meminfo
mount --bind /kind/meminfo /proc/meminfo

# The kubelet counts the CPUs' folders, and lets pods run on those that have a topology, which must be real.
real=$(nproc)
cp /sys/devices/system/cpu/online /kind/online
mount -t tmpfs tmpfs /sys/devices/system
cd /sys/devices/system
seq -f cpu/cpu%g/topology 0 $(($1 - 1)) | xargs mkdir -p
mv /kind/online cpu/
for ((cpu = 0; cpu < $1 && cpu < real; cpu++)); do
  echo $cpu >cpu/cpu$cpu/topology/core_id
  echo 0 >cpu/cpu$cpu/topology/physical_package_id
done

flags=$(</etc/default/kubelet)
echo "$flags $3" >/etc/default/kubelet
