#!/usr/bin/env bash
# Runs an mmwxsod command under torchrun: launch.sh PROCESSES COMMAND [ARGUMENTS...]
# For several nodes, run it on each with the same NNODES, MASTER_ADDR and PORT, and its own NODE_RANK.
set -euo pipefail
processes=$1
shift
if [ "${NNODES:-1}" = 1 ]; then
  # Port 0 lets the system pick a free one.
  rendezvous=(--nnodes 1 --rdzv-backend c10d --rdzv-endpoint "127.0.0.1:${PORT:-0}" --local-addr 127.0.0.1)
else
  rendezvous=(--nnodes "$NNODES" --node-rank "${NODE_RANK:?}" --master-addr "${MASTER_ADDR:?}" --master-port "${PORT:-29500}")
fi
exec "${PYTHON:-python}" -m torch.distributed.run "${rendezvous[@]}" --nproc-per-node "$processes" -m mmwxsod -- "$@"
