R_softimpute := r-softimpute r-recosystem
PEERS_completion := .bench/ratings/python-ready .bench/softimpute/r-ready
