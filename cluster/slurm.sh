#!/usr/bin/env bash
# Runs one raytab command on a Ray cluster that lasts as long as the allocation, and ends with its exit status.
# With raytab's environment active, and the data and --out on a file system that every node mounts:
#   sbatch cluster/slurm.sh run jobs/berka.yaml --set data.path=/shared/trans.asc --out /shared/berka
#SBATCH --job-name=raytab
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=1
#SBATCH --exclusive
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
on_every_node=(srun --overlap --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES")

# Ray opens its temporary folder to everyone and spills rows there, so that goes inside a private one.
scratch=$(mktemp --dry-run /tmp/raytab-XXXXXXXX)
"${on_every_node[@]}" mkdir --mode=700 "$scratch"

# Only this script's own children are ended, so any other Ray on these nodes is left alone.
finish() {
  jobs -p | xargs --no-run-if-empty kill 2>/dev/null || true
  wait
  "${on_every_node[@]}" rm -rf "$scratch" || true
}
trap finish EXIT
trap 'exit 1' TERM INT

node=(ray start --block --temp-dir="$scratch/ray")
srun --overlap --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" \
  "${node[@]}" --head --port="$port" --include-dashboard=false &

until ray health-check --address="$address" 2>/dev/null; do
  if ((SECONDS > 300)); then
    echo "Ray's head did not start at $address." >&2
    exit 1
  fi
  sleep 2
done

workers=$((SLURM_JOB_NUM_NODES - 1))
if ((workers > 0)); then
  srun --overlap --nodes="$workers" --ntasks="$workers" --exclude="$SLURMD_NODENAME" --kill-on-bad-exit=0 \
    "${node[@]}" --address="$address" &
fi

# In the background, because a trap waits for a command in the foreground.
raytab "$@" --address="$address" &
wait $!
