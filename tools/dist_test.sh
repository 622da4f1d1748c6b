#!/usr/bin/env bash
# dist_test.sh CONFIG CHECKPOINT GPUS [ARGUMENTS...]    See launch.sh for several nodes.
exec bash "$(dirname "$0")/launch.sh" "${3:?usage: dist_test.sh CONFIG CHECKPOINT GPUS [ARGUMENTS...]}" test "$1" "$2" "${@:4}"
