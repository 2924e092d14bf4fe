# Later entries win, and the command line wins over all.
defaults:
  - _self_
  - attack: none
  - encoding: none
  - rewiring: none
  - model: gcn
  - protocol: standard # split=public and split=per_class switch to citation
  - split: random
  - dataset: bottleneck # some datasets switch to their own split
  - logger: wandb
  - optional preset: ${rewiring}/${dataset} # published settings; ~preset turns them off
  - optional model_preset: ${protocol}/${model}
  - optional model_preset@_global_: ${protocol}/${model}/${dataset}
  - optional tuned_preset: ${winner_name:${dataset},${split},${rewiring},${model},${oc.select:encoding,none},${attack},${protocol}} # written by search.save
  - search: null
  - experiment: null
  - override hydra/sweeper: grid
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0

split: # the settings of every split option; null takes the protocol's value
  seed: null # draws the splits, and nothing else; null is the top-level seed
  use_given: null # whether a split that comes with your own data replaces the default, random one
  group_duplicates: null # whether identical graphs of your own data stay in one subset

train: # null takes the protocol's value: see docs/reference.md
  optimizer: adam # adamw or sgd
  lr: null
  momentum: 0.0 # sgd only
  weight_decay: null # on all parameters; coupled L2, except under adamw
  clip_norm: null # the largest norm of a step's gradient; null does not clip
  class_weight: none # balanced weighs each class by the inverse of its frequency in the training set
  batch_size: null # 64 graphs, or the whole graph of a node task
  max_epochs: null
  min_epochs: 0 # no early stop before this epoch
  patience: null # stop after this many epochs without a gain in the validation metric
  min_gain: null # the relative rise that counts as a gain
  schedule: null # constant, cosine or plateau; setting a plateau_ key or min_lr selects plateau
  warmup_epochs: 0 # the rate rises linearly over these epochs
  plateau_factor: null # scales lr when the loss stalls: 0.1
  plateau_patience: null # 10 on graph tasks, 25 on node tasks
  plateau_on: null # train_loss, or val_loss
  min_lr: 0.0 # the lowest rate of the plateau and cosine schedules
  metric: null # accuracy, macro_f1, roc_auc, ap, mae or rmse: the score that selects the epoch; null is the dataset's own
  scored_epoch: best # or last: the epoch whose weights are tested
  tie_break: null # first or val_loss: which of the epochs with the best score counts as the best

device: auto # cpu, cuda or cuda:N
workers: auto # the maximum number of CPU cores
stack_size: auto # splits that one process trains at once
kernels: true # Numba kernels on the CPU; triton adds Triton kernels and CUDA graphs on a GPU; false uses neither
data_dir: ${oc.env:LVNGSL_DATA,data} # a PyG root
output_dir: outputs
cache_dir: null # null is OUTPUT_DIR/cache
keep_weights: false
keep_predictions: false
keep_graph: false # the learned graph or, if the model learns none, the rewired one
quiet: false # no progress bars
checkpoint_minutes: 3.0 # between checkpoints of a running split
deterministic: false # on a GPU, use only operations that repeat exactly
fail_fast: false # stop a sweep at its first failure
dry_run: false # train nothing; count what is done, missing and failed, and estimate the time and memory

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${output_dir}/hydra
    subdir: .
  help:
    template: |
      lvngsl-train: train one configuration over many splits. Run it again to resume.

        lvngsl-train dataset=mutag rewiring=lvn
        lvngsl-train -m dataset=mutag,enzymes rewiring=none,lvn,fosr
        lvngsl-train search=grid search.budget=20 dataset=mutag rewiring=lvn,fosr
        lvngsl-train dataset=mutag rewiring=none,lvn hydra/launcher=slurm
        lvngsl-train dataset=files dataset.nodes=nodes.csv dataset.edges=edges.csv
        lvngsl-train --config-dir my_methods rewiring=my_own

      Tab completion: eval "$$(lvngsl-train -sc install=bash)"

      Choose with GROUP=OPTION:

      $APP_CONFIG_GROUPS
      Change with KEY=VALUE (name the options before --help to see their settings):

      $CONFIG
