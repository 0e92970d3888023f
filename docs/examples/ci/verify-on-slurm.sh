#!/usr/bin/env bash
# Run in a workspace on a shared file system: verify-on-slurm.sh PATH/TO/miopen_gtest
# It submits one job for each waiting DB. Nodes need a Slurm feature with the DB's name, such as gfx942130.
set -euo pipefail

migrate fleet --json | jq -r '.include[].db' | while read -r db; do
    sbatch --job-name "verify-$db" --constraint "$db" --ntasks 1 --gpus 1 --time 60 \
        --wrap "$(printf '%q ' migrate verify --db "$db" --gtest "$1")"
done
