_target_: lvngsl.cli.tracking.NullLogger
