PEERS_detection :=
