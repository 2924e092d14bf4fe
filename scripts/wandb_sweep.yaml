# wandb sweep scripts/wandb_sweep.yaml, then wandb agent SWEEP_ID on each machine.
# Keys are those of the command line. Write "null" in quotes for an unset value.
name: lvn-mutag
method: bayes
run_cap: 50
metric:
  name: val_acc # the mean over the splits
  goal: maximize
parameters:
  rewiring.centrality:
    values: [degree, pagerank, label_propagation]
  rewiring.num_central:
    values: [1, 2, 3, 5, 7, 10, 12, 15]
  rewiring.group_size:
    distribution: int_uniform
    min: 2
    max: 9
  rewiring.mode:
    values: [add, replace]
  train.lr:
    distribution: log_uniform_values
    min: 0.0001
    max: 0.01
command:
  - lvngsl-train
  - dataset=mutag
  - rewiring=lvn
  - ${args_no_hyphens}
