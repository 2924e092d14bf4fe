_target_: lvngsl.attacks.base.NoAttack
