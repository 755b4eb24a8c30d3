R_algdesign := r-algdesign
PEERS_design := .bench/algdesign/r-ready
