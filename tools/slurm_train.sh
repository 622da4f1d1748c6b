#!/usr/bin/env bash
# slurm_train.sh PARTITION JOB_NAME CONFIG [ARGUMENTS...]    See slurm_launch.sh for the settings.
exec bash "$(dirname "$0")/slurm_launch.sh" "$1" "$2" train "${3:?usage: slurm_train.sh PARTITION JOB_NAME CONFIG}" "${@:4}"
