PEERS_growth :=
