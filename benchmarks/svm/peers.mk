PEERS_svm := .bench/svm/python-ready
