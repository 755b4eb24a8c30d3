PEERS_nonconvex := .bench/regression/python-ready
