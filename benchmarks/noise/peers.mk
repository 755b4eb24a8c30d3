R_quantreg := r-quantreg
PEERS_noise := .bench/quantreg/r-ready
