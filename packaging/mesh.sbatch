#!/bin/bash
# Accepts the nodes of a Slurm allocation: sbatch --nodes 64 packaging/mesh.sbatch
#SBATCH --job-name=rdmascope-mesh
#SBATCH --exclusive
#SBATCH --ntasks-per-node=1
#SBATCH --time=30

# The one rank of a node drives all its ports, each from a CPU of that port's NUMA node. So it needs
# the whole node, and srun does not take a count of CPUs over from sbatch.
srun --cpus-per-task="$SLURM_CPUS_ON_NODE" --cpu-bind=none \
  rdmascope mesh --benchmark bandwidth --pattern screen --size 1M --duration 2s \
  --expect 'link_fraction > 90%' --start-timeout 2m --json "mesh-$SLURM_JOB_ID.json"
