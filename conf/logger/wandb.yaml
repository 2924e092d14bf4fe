_target_: lvngsl.cli.tracking.WandB
project: ${oc.env:WANDB_PROJECT,lvngsl} # the W&B project
entity: null # the user or team; null is WANDB_ENTITY, or the account's default
group: ${oc.env:WANDB_RUN_GROUP,null} # null gives the runs of a sweep one group, named after its command
tags: [] # an empty list takes WANDB_TAGS
mode: auto # online with an API key, otherwise offline; or name one of the two
curve_points: 20 # epochs logged for each curve; the result files keep every epoch
timeout: 30.0 # seconds to wait for the server, at the start and at the end
