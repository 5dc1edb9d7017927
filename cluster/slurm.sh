#!/usr/bin/env bash
# Runs one raytab command on a Ray cluster that lasts as long as the allocation, and ends with its exit status.
# With raytab's environment active, and the data and --out in a bucket or on a file system that every node mounts:
#   sbatch cluster/slurm.sh run jobs/berka.yaml --set data.path=/shared/trans.asc --out /shared/berka
# Options before the script's name replace those below, as in `sbatch --nodes=8 --mem=64G cluster/slurm.sh ...`.
#SBATCH --job-name=raytab
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --gpus-per-node=1
#SBATCH --mem=32G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@60
set -euo pipefail
umask 077

# Other users can reach the nodes' ports and read command lines, so the token travels in the environment.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
# Unless the URL is empty, a head tells usage-stats.ray.io that statistics are off.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=""

port=$((20000 + SLURM_JOB_ID % 10000))
address=$SLURMD_NODENAME:$port

# Ray opens its temporary folder to everyone and spills rows there, so that goes inside a private one.
RAYTAB_SCRATCH=$(mktemp --dry-run /tmp/raytab-XXXXXXXX)
export RAYTAB_SCRATCH

# Runs Ray on this node, with the given options of `ray start`, within the job's share of the node.
run_node() {
  set -eu
  mkdir --mode=700 "$RAYTAB_SCRATCH"
  # A cancelled job can start no step, so each node cleans up after itself. Slurm runs the epilog even after SIGKILL,
  # but for only a few seconds, so the trap does the bulk of the work when it can.
  printf '#!/bin/sh\nexec rm -rf %s\n' "$RAYTAB_SCRATCH" >"$RAYTAB_SCRATCH/epilog"
  chmod 700 "$RAYTAB_SCRATCH/epilog"
  trap 'kill -KILL $!; wait; find "$RAYTAB_SCRATCH" -mindepth 1 ! -name epilog -delete; exit 1' TERM INT

  # Left alone, Ray would count the whole node. Slurm gives memory in MiB, and 0 means all of it.
  local share=(--num-cpus="$SLURM_CPUS_ON_NODE")
  local bytes=$((${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_ON_NODE))} * 2 ** 20))
  if ((bytes > 0)); then
    share+=(--object-store-memory=$((bytes * 3 / 10)) --memory=$((bytes * 7 / 10)))
  fi
  # Another job's Ray may be on this node, so no port is left at its default.
  local ports=(--min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)
  TMPDIR=$RAYTAB_SCRATCH ray start --block --temp-dir="$RAYTAB_SCRATCH/ray" "${share[@]}" "${ports[@]}" "$@" &
  wait $!
}
node=(--overlap --whole --task-epilog="$RAYTAB_SCRATCH/epilog" bash -c "$(declare -f run_node); run_node \"\$@\"" node)

# Only this script's own children are ended, so any other Ray on these nodes is left alone.
finish() {
  jobs -p | xargs --no-run-if-empty kill 2>/dev/null || true
  wait
  # For whatever an epilog had no time to remove. After scancel, Slurm refuses this step.
  srun --overlap --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" rm -rf "$RAYTAB_SCRATCH" 2>/dev/null || true
}
trap finish EXIT
trap 'exit 1' TERM INT

srun --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" \
  "${node[@]}" --head --port="$port" --ray-client-server-port=$((port - 10000)) --include-dashboard=false &

until ray health-check --address="$address" 2>/dev/null; do
  if ((SECONDS > 300)); then
    echo "Ray's head did not start at $address." >&2
    exit 1
  fi
  sleep 2
done

workers=$((SLURM_JOB_NUM_NODES - 1))
if ((workers > 0)); then
  srun --nodes="$workers" --ntasks="$workers" --exclude="$SLURMD_NODENAME" --kill-on-bad-exit=0 \
    "${node[@]}" --address="$address" &
fi

# In the background, because a trap waits for a command in the foreground.
TMPDIR=$RAYTAB_SCRATCH raytab "$@" --address="$address" &
wait $!
