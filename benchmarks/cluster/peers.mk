PEERS_cluster := .bench/cluster/python-ready
