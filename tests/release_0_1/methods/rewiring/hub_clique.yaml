_target_: hub_clique.HubClique
num_hubs: 3
