#!/usr/bin/env bash
# slurm_test.sh PARTITION JOB_NAME CONFIG CHECKPOINT [ARGUMENTS...]    See slurm_launch.sh for the settings.
exec bash "$(dirname "$0")/slurm_launch.sh" "$1" "$2" test "$3" "${4:?usage: slurm_test.sh PARTITION JOB_NAME CONFIG CHECKPOINT}" "${@:5}"
