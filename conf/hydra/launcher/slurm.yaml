_target_: lvngsl.launch.slurm.Slurm
partition: null # null is the cluster's default
account: null # the account to charge
qos: null # the quality of service
constraint: null # required node features
gpus: 0 # GPUs per Slurm job
cpus: 4 # CPU cores per Slurm job
mem_gb: 16 # memory per Slurm job; null, sbatch.mem_per_cpu or sbatch.mem_per_gpu omits --mem
timeout_min: 240 # the time limit of each Slurm job
warning_s: 120 # the job checkpoints and requeues itself this long before its limit
max_timeouts: 100 # requeues at the time limit; preemptions are not counted
splits_per_job: null # shards a configuration over jobs; null keeps it in one
max_array_size: 1000 # larger sweeps are submitted as several arrays
array_parallelism: 256 # jobs of one array that may run at once
setup: [] # shell lines to run first, such as "module load cuda"
sbatch: {} # any other flags: +hydra.launcher.sbatch.exclude=node7; false or null omits a flag
wait: true # false submits the jobs and returns
