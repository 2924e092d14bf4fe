defaults:
  - config
  - analysis: null
  - override hydra/sweeper: basic # jobs run in turn, in this process
  - _self_

hydra:
  help:
    template: |
      lvngsl-analyze: study a dataset, a rewiring, a trained model or stored results.

        lvngsl-analyze dataset=mutag rewiring=lvn analysis=resistance
        lvngsl-analyze -m dataset=mutag,enzymes analysis=statistics

      Choose with GROUP=OPTION:

      $APP_CONFIG_GROUPS
      Change with KEY=VALUE (name the options before --help to see their settings):

      $CONFIG
