_target_: lvngsl.data.Karate
