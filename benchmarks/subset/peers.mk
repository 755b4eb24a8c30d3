R_leaps := r-leaps
PEERS_subset := .bench/subsets/python-ready .bench/leaps/r-ready
