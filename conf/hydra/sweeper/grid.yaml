_target_: hydra_plugins.lvngsl_sweeper.GridSweeper
params: {} # KEY: VALUE,VALUE, crossed with each other and with every row
rows: [] # each written like a command line, for settings that belong together
