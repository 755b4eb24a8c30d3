PEERS_separation :=
