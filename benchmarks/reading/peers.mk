PEERS_reading := .bench/ratings/python-ready
