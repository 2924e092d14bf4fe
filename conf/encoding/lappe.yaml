# Appends eigenvectors of the normalised Laplacian to the node features.
_target_: lvngsl.encodings.LapPE
count: 8 # the number of eigenvectors, from the smallest positive eigenvalue
