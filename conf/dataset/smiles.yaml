# A table with one molecule per row. It needs RDKit: pip install 'lvngsl[rdkit]'
_target_: lvngsl.data.Smiles
path: ??? # a text, Parquet or Excel table
smiles_column: smiles # a name, or a position (from 0, or from -1 at the end) in a file without a header
label_column: label # a list names several targets
objective: classification # multilabel or regression
split_column: split # train, val or test; null ignores it
skip_invalid: false # true drops the rows that RDKit cannot parse; false makes them an error
name: smiles # in reports
unlabelled: null # labels that mean unlabelled, besides an empty one, N/A, NaN and the like
spellings: null # merge or distinct: whether Active and active are one class; null makes them an error
decimal: null # '.' or ','; null infers it from the numbers
encoding: utf-8 # of the file
