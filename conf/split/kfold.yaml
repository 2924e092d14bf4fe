_target_: lvngsl.data.KFold
count: 50 # the items are reshuffled after each round of folds
folds: 10
