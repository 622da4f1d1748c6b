#!/usr/bin/env bash
# dist_train.sh CONFIG GPUS [ARGUMENTS...]    See launch.sh for several nodes.
exec bash "$(dirname "$0")/launch.sh" "${2:?usage: dist_train.sh CONFIG GPUS [ARGUMENTS...]}" train "$1" "${@:3}"
