#!/usr/bin/env bash
# Runs its arguments as one process of a job, and leaves pid.RANK and status.RANK. It ends well itself, so that the
# launcher lets every process end in its own way. The file `rank.RANK`, if any, is sourced first.
rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}
# shellcheck source=/dev/null
[[ ! -f rank.$rank ]] || source "./rank.$rank"
"$@" &
echo $! >"pid.$rank"
wait $!
echo $? >"status.$rank"
