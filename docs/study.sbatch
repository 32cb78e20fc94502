#!/bin/bash
# Usage: sbatch study.sbatch MANIFEST.csv DIR [options]
# On a cluster with GPUs, add --gpus=1 to the sbatch command.
#SBATCH --job-name=isofront
#SBATCH --array=0-3
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --time=01:00:00

manifest=$1 folder=$2
shift 2
exec isofront batch "$manifest" -o "$folder" \
    --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --threads "$SLURM_CPUS_PER_TASK" "$@"
