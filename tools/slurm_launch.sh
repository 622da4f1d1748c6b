#!/usr/bin/env bash
# Runs an mmwxsod command on Slurm, with one torchrun on each node: slurm_launch.sh PARTITION JOB_NAME COMMAND [ARGUMENTS...]
# GPUS (8), GPUS_PER_NODE (8), CPUS_PER_TASK (5, for each GPU) and SRUN_ARGS mean what they do in mmseg.
set -euo pipefail
tools=$(cd "$(dirname "$0")" && pwd)

if [ "$1" = --on-node ]; then
  export NNODES=$SLURM_NNODES NODE_RANK=$SLURM_NODEID
  MASTER_ADDR=$(scontrol show hostnames "${SLURM_STEP_NODELIST:-$SLURM_JOB_NODELIST}" | sed -n 1p)
  export MASTER_ADDR
  # Nodes must agree on a port without talking. The job's number gives one that no other job here has.
  [ "$NNODES" = 1 ] || export PORT=${PORT:-$((20000 + SLURM_JOB_ID % 10000))}
  exec bash "$tools/launch.sh" "${@:2}"
fi

gpus=${GPUS:-8}
per_node=${GPUS_PER_NODE:-$((gpus < 8 ? gpus : 8))}
if ((gpus % per_node)); then
  echo "GPUS ($gpus) must be a multiple of GPUS_PER_NODE ($per_node)." >&2
  exit 1
fi
read -ra extra <<<"${SRUN_ARGS:-}"
exec srun --partition "$1" --job-name "$2" --nodes $((gpus / per_node)) --ntasks-per-node 1 --gres "gpu:$per_node" \
  --cpus-per-task $((${CPUS_PER_TASK:-5} * per_node)) --kill-on-bad-exit=1 "${extra[@]}" \
  bash "$tools/slurm_launch.sh" --on-node "$per_node" "${@:3}"
